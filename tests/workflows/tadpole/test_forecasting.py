"""From an invented TADPOLE download to scores. Each fold's stored outputs are the planted pace."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, mean_absolute_error, roc_auc_score

from cingulum.learning.targets import Target
from cingulum.metrics.tadpole import TITLES
from cingulum.records.errors import InputError, Refusal
from cingulum.records.lineage import Lineage
from cingulum.store.results import Result
from cingulum.workflows.job import Job
from cingulum.workflows.outputs import write_outputs
from cingulum.workflows.study.settings import CROSS_VALIDATION, MAIN
from cingulum.workflows.study.tested import Tested
from cingulum.workflows.tadpole.forecasting import CARRIED_FORWARD, forecast_and_score
from cingulum.workflows.tadpole.history import check_tadpole
from cingulum.workflows.tadpole.settings import TadpoleSettings
from support.registry import Desk
from support.tadpole import START, courses, download, observed

VISITS = courses(100)
JOB = Job(cohorts=["adni"], use={"project": "memory"})
TARGETS = [Target(name="pace", kind="regression", columns=("pace",))]
HEADER = (
    "RID,Forecast Month,Forecast Date,CN relative probability,MCI relative probability,"
    "AD relative probability,ADAS13,ADAS13 50% CI lower,ADAS13 50% CI upper,Ventricles_ICV,"
    "Ventricles_ICV 50% CI lower,Ventricles_ICV 50% CI upper"
)


def fold(desk, visits, number, variant=MAIN, also_fitted=()):
    """Even and odd RIDs are the folds. Every visit has a scan, except those of the last person."""
    scans = observed(visits[visits["rid"] < 9099]).reset_index(drop=True)
    scans = scans.assign(cohort="adni", visit=scans.index, days=scans["day"] + 7, days_to_2018=7)
    learning = np.where(scans["rid"] % 6 < 2, "validation", "train")
    scans["split"] = np.where(scans["rid"] % 2 == number, "test", learning)
    development, testing = scans[scans["split"] != "test"], scans[scans["split"] == "test"]
    result = Result.of(desk.workspace, "evaluate", variant, number, list(scans["pace"]))
    result.begin(Lineage.of("fine-tuning", [*development["person"], *also_fitted], []))
    write_outputs(
        result, [scans[["person", "cohort", "visit"]].join(scans["pace"].rename("pace/0"))]
    )
    experiment = SimpleNamespace(
        job=JOB,
        results={"evaluate": result},
        development=SimpleNamespace(visits=development),
        testing=SimpleNamespace(visits=testing),
        supervision=SimpleNamespace(targets=TARGETS),
    )
    return Tested(
        variant, "main", CROSS_VALIDATION, number, experiment, SimpleNamespace(visits=scans)
    )


def register(desk, visits):
    folder = download(desk.folder / "download", visits)
    desk.run("cohort", "add", "tadpole", folder, "--format", "tadpole")


def forecast(desk, visits, more=()):
    register(desk, visits)
    folds = [fold(desk, visits, number) for number in (0, 1)]
    return forecast_and_score([*folds, *more], TadpoleSettings())


def open_desk(folder, monkeypatch):
    desk = Desk(folder, monkeypatch)
    desk.grant("adni")
    return desk


@pytest.fixture
def desk(tmp_path, monkeypatch):
    return open_desk(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        desk = open_desk(tmp_path_factory.mktemp("tadpole"), patch)
        forecasts = forecast(desk, VISITS, [fold(desk, VISITS, 0, "On one fold only")])
    return forecasts, pd.read_csv(forecasts.file), desk.folder / "download"


def test_the_file_has_sixty_months_for_everyone_in_d2(made):
    forecasts, file, _ = made
    assert ",".join(file.columns) == HEADER and file.notna().all(axis=None)
    assert file["RID"].value_counts().to_dict() == {r: 60 for r in range(9001, 9101) if r % 10}
    assert file.iloc[[0, 59], 1:3].to_numpy().tolist() == [[1, "2018-01"], [60, "2022-12"]]
    assert list(forecasts.rows) == [MAIN, "History alone, without scans", CARRIED_FORWARD]
    assert all(list(row) == list(TITLES) for row in forecasts.rows.values())
    assert "89 have a scan" in forecasts.notes[0] and "2018 or later" in forecasts.notes[-1]
    assert "tadpole" in forecasts.terms.licences


def test_the_scores_are_those_of_the_file_against_d4_by_its_own_dates(made):
    forecasts, file, folder = made
    d4 = pd.read_csv(folder / "TADPOLE_D4_corr.csv")

    def matched(column, date):
        truth, rows = d4.dropna(subset=column), []
        for rid, day in zip(truth["RID"], pd.to_datetime(truth[date]), strict=True):
            own = file[file["RID"] == rid]
            rows.append((pd.to_datetime(own["Forecast Date"]) - day).abs().idxmin())
        return truth[column].to_numpy(), file.loc[rows]

    names, rows = matched("Diagnosis", "CognitiveAssessmentDate")
    truth, chances = pd.Index(["CN", "MCI", "AD"]).get_indexer(names), rows.iloc[:, 3:6].to_numpy()
    expected = [
        roc_auc_score(truth, chances, multi_class="ovo"),
        np.mean([balanced_accuracy_score(truth == k, chances.argmax(1) == k) for k in range(3)]),
    ]
    for column, date, at, unit in (
        ("ADAS13", "CognitiveAssessmentDate", 6, 1),
        ("Ventricles", "ScanDate", 9, 100),
    ):
        truth, rows = matched(column, date)
        value, low, high = rows.iloc[:, at : at + 3].to_numpy().T
        expected += [
            unit * mean_absolute_error(truth, value),
            unit * mean_absolute_error(truth, value, sample_weight=1 / (high - low)),
            abs(np.mean((low < truth) & (truth < high)) - 0.5),
        ]
    assert [e.value for e in forecasts.rows[MAIN].values()] == pytest.approx(expected)
    assert forecasts.people == d4["RID"].nunique()


def test_the_last_value_is_carried_forward_and_is_beaten(made):
    forecasts, _, folder = made
    d1 = pd.read_csv(folder / "TADPOLE_D1_D2.csv", na_values=[-4])
    d4 = pd.read_csv(folder / "TADPOLE_D4_corr.csv")
    errors = d4["ADAS13"] - d4["RID"].map(d1.groupby("RID")["ADAS13"].last())
    assert forecasts.rows[CARRIED_FORWARD]["mae:adas13"].value == pytest.approx(errors.abs().mean())
    for name in ("mae:adas13", "mae:ventricles_icv"):
        ours, history, carried = (row[name].value for row in forecasts.rows.values())
        assert ours < history < carried


def changed(visits, rows):
    other = {"diagnosis": 2 - visits["diagnosis"], "adas13": 50.0, "ventricles_icv": 0.1, "pace": 1}
    return visits.mask(rows, visits.assign(**other), axis=0)


def test_nothing_from_2018_on_moves_any_forecast(made, desk):
    again = forecast(desk, changed(VISITS, VISITS["date"] >= START))
    assert pd.read_csv(again.file).equals(made[1])
    assert again.rows[MAIN]["mae:adas13"].value > 20


def test_a_test_persons_past_moves_no_forecast_of_their_fold_but_their_own(made, desk):
    again = pd.read_csv(forecast(desk, changed(VISITS, VISITS["rid"] == 9002)).file)
    moved = set(again["RID"][(again != made[1]).any(axis=1)])
    assert {rid for rid in moved if rid % 2 == 0} == {9002} and 9001 in moved


def test_a_failed_folds_people_are_counted_and_not_forecast_by_those_who_saw_them(desk):
    register(desk, VISITS)
    forecasts = forecast_and_score([fold(desk, VISITS, 1)], TadpoleSettings())
    assert (pd.read_csv(forecasts.file)["RID"] % 2 == 1).all()
    assert any(note.startswith("40 people have no forecast") for note in forecasts.notes)
    leaky = fold(desk, VISITS, 1, "Leaky", also_fitted=["adni:9001"])
    with pytest.raises(Refusal, match="Leakage"):
        forecast_and_score([fold(desk, VISITS, 1), leaky], TadpoleSettings())


@pytest.mark.parametrize(
    ("visits", "message"),
    [
        (VISITS[VISITS["rid"] < 9010], "Only 9 people"),
        (VISITS.assign(ventricles_icv=30_000), "outside 0 to 1"),
        (VISITS.assign(adas13=np.nan), "numbers in a column adas13"),
        (VISITS.assign(rid=VISITS["rid"] * 10), "Nobody"),
    ],
)
def test_check_refuses_a_download_that_cannot_be_forecast(desk, visits, message):
    register(desk, visits)
    with pytest.raises(InputError, match=message):
        check_tadpole(JOB, TadpoleSettings(), desk.workspace)


def test_check_wants_a_grant_a_calendar_and_clinical_columns(tmp_path, monkeypatch):
    desk = Desk(tmp_path, monkeypatch)
    register(desk, VISITS)
    desk.add("clinic", "open")
    for job, cohort, error, message in (
        (JOB, "tadpole", Refusal, "tadpole is refused"),
        (JOB, "clinic", InputError, "no calendar dates"),
        (Job(cohorts=["s"], synthetic={"s": {}}), "s", InputError, "clinical: true"),
        (Job(cohorts=["a", {"name": "b", "role": "external"}]), "b", InputError, "is external"),
    ):
        with pytest.raises(error, match=message):
            check_tadpole(job, TadpoleSettings(cohort=cohort), desk.workspace)
