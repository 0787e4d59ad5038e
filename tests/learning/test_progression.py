import numpy as np
import pandas as pd
import pytest

from cingulum.learning.progression import Forecaster
from cingulum.metrics.weights import Undefined
from cingulum.workflows.tadpole.submission import DAYS, later_visits, score, submission
from support.tadpole import courses, observed

VISITS = observed(courses(600))
PAST = VISITS[(VISITS["rid"] <= 9300) & (VISITS["day"] < 0)]
TESTED = pd.Index(VISITS["person"][VISITS["rid"] > 9300].unique())
FIRST = VISITS.drop_duplicates("person")
WHEN = FIRST[["person", "day", "known"]]


def scores(scans, people=300):
    """The forecaster meets the scans of a fifth of its people, as it does in a study."""
    forecaster = Forecaster(PAST[PAST["rid"] <= 9000 + people], scans[: people // 5])
    table = submission(TESTED.to_series(), forecaster.forecast(VISITS, scans, TESTED, DAYS))
    return {name: e.value for name, e in score(table, later_visits(VISITS, TESTED)).items()}


def test_telling_scans_help_noise_does_little_harm_and_intervals_hold_about_half():
    noise = np.random.default_rng(0).normal(0, 0.05, len(FIRST))
    none, telling = scores(WHEN), scores(WHEN.assign(output=FIRST["pace"] + noise))
    useless = scores(WHEN.assign(output=noise))
    for name in ("mae:adas13", "mae:ventricles_icv"):
        assert telling[name] < 0.92 * none[name] and useless[name] < 1.05 * none[name]
    for row in (none, telling, useless):
        assert row["cpa:adas13"] < 0.08 and row["cpa:ventricles_icv"] < 0.08


def test_ten_peoples_useless_scans_do_not_spoil_the_diagnosis():
    useless = WHEN.assign(output=np.random.default_rng(0).normal(size=len(FIRST)))
    assert scores(useless, 50)["mauc:diagnosis"] > scores(WHEN, 50)["mauc:diagnosis"] - 0.02


def test_a_gappy_or_extreme_history_gives_ordered_forecasts_in_range():
    scans = WHEN.assign(output=FIRST["pace"], constant=1.0)
    forecaster = Forecaster(PAST[PAST["diagnosis"] < 2].assign(age=np.nan), scans)
    nan = np.nan
    odd = pd.DataFrame(
        [("a", -9, 0, 0, nan), ("b", -4000, nan, 85, 0.5), ("c", -1, 2, nan, nan)],
        columns=["person", "day", "diagnosis", "adas13", "ventricles_icv"],
    ).assign(known=lambda table: table["day"], age=nan)
    scan = odd[["person", "day", "known"]].assign(output=[1e6, nan, 0], constant=2.0)
    made = forecaster.forecast(odd, scan, pd.Index(odd["person"]), DAYS)
    assert made["diagnosis"].sum(axis=1) == pytest.approx(1)
    for name, ceiling in (("adas13", 85), ("ventricles_icv", 1)):
        value, low, high = made[name].T
        assert ((low >= 0) & (low <= value) & (value <= high) & (high <= ceiling)).all()


def test_intervals_do_not_narrow_with_time_though_the_training_people_suggest_it():
    noise = np.random.default_rng(0).normal(size=len(PAST)) * 12 / (1 + PAST["year"]) ** 2
    forecaster = Forecaster(PAST.assign(adas13=(42 + noise).clip(0, 85)), WHEN)
    made = forecaster.forecast(FIRST.assign(adas13=42.0), WHEN, TESTED[:1], DAYS - 800)
    width = made["adas13"][:, 2] - made["adas13"][:, 1]
    assert width[-1] > 0.95 * width[0]


def test_too_few_people_cannot_be_learned_from():
    with pytest.raises(Undefined, match="too few training people"):
        Forecaster(PAST[PAST["rid"] < 9005], WHEN)
