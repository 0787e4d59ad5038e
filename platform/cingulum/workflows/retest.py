"""How well a diagnosis from MRI alone repeats on rescans, and how it follows change."""

import numpy as np
import pandas as pd
from scipy.special import expit

from cingulum.metrics import reliability
from cingulum.metrics.bootstrap import Bootstrap, Estimates
from cingulum.metrics.weights import Array, Measure, undefined
from cingulum.records.visits import DAYS_PER_MONTH, DIAGNOSES
from cingulum.report.contents import Scores
from cingulum.workflows.evaluation import Answers

FOLLOW_UP_DAYS = 180
_TINY = 1e-300


def score_retest(answers: Answers, fewest: int = 0) -> Scores:
    """Score the answers for every MRI of some people. The logit is that of the last class.

    A metric with fewer than `fewest` people behind it is withheld. The diagnosis metrics of the
    same answers, at each person's index visit, follow those of reliability.
    """
    chances = answers.values
    logit = np.log(chances[:, -1] + _TINY) - np.log(chances[:, :-1].sum(axis=1) + _TINY)
    people = _people(answers.visits)
    first, last, scan, rescan = people[["first", "last", "scan", "rescan"]].to_numpy(int).T
    rescanned, years = rescan != scan, people["days"].to_numpy() / (12 * DAYS_PER_MONTH)
    followed = people["days"].to_numpy() >= FOLLOW_UP_DAYS
    rescans, change = np.column_stack([logit[scan], logit[rescan]]), logit[last] - logit[first]
    yearly = change / np.where(followed, years, 1)
    patient = followed & (people["diagnosis"] == "AD").to_numpy(bool)
    folds = people["fold"].to_numpy()

    def among(measure: Measure, keep: Array, lack: str) -> tuple[Bootstrap, Measure]:
        if not keep.any() or keep.sum() < fewest:
            reason = f"withheld: fewer than {fewest} subjects" if keep.any() else lack
            return Bootstrap([0]), undefined(reason)
        return Bootstrap(folds, keep), measure

    no_rescan = "no subject has two MRIs of one day"
    no_change = f"no subject has two MRIs {FOLLOW_UP_DAYS} days or more apart"
    icc, srm = Measure(reliability.icc31, rescans), Measure(reliability.srm, yearly)
    spread = Measure(reliability.within_subject_cv, expit(rescans))
    atrophy = Measure(reliability.atrophy_sensitivity, change, patient, rescans, rescanned)
    metrics = {
        "icc": among(icc, rescanned, no_rescan),
        "within_subject_cv": among(spread, rescanned, no_rescan),
        "srm": among(srm, followed, no_change),
        "atrophy_sensitivity": among(atrophy, patient | rescanned, no_rescan),
    }
    for needed, lack in ((patient, f"{no_change} and AD at the first"), (rescanned, no_rescan)):
        if needed.sum() < max(fewest, 1):
            metrics["atrophy_sensitivity"] = among(atrophy, needed, lack)
    for name in DIAGNOSES:
        if (group := (people["diagnosis"] == name).to_numpy(bool)).any():
            metrics[f"icc:{name}"] = among(icc, rescanned & group, no_rescan)
            metrics[f"srm:{name}"] = among(srm, followed & group, no_change)

    diagnosis = answers.at_index().scores(subgroups=False)
    lack = f"no subject is {' or '.join(answers.target.classes)}"
    for name, measured in diagnosis.metrics.measures.items():
        enough = diagnosis.people >= max(fewest, 1)
        metrics[name] = measured if enough else among(icc, np.ones(diagnosis.people, bool), lack)
    counts = {
        "with a rescan": int(rescanned.sum()),
        "followed": int(followed.sum()),
        " or ".join(answers.target.classes): diagnosis.people,
    }
    return Scores(Estimates(metrics), counts, [], [], diagnosis.predictions, folds)


def _people(visits: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of each person's `first` and `last` MRI, the `days` between those, and the
    rows of their first `scan` and `rescan` of one day. Without a rescan, those two are equal.
    """
    codes = {c: pd.factorize(visits[c], sort=True)[0] for c in ("person", "cohort", "mri_volume")}
    scans = pd.DataFrame(codes | {"days": visits["days"].to_numpy(), "row": range(len(visits))})
    scans = scans.sort_values(["person", "cohort", "days", "row"])
    # Each cohort counts days from its own first visit, and an MRI has a row for each of its PETs.
    scans = scans[scans["cohort"] == scans.groupby("person")["cohort"].transform("first")]
    scans = scans.drop_duplicates(["person", "mri_volume"])
    again = scans.duplicated(["person", "days"])
    first = scans.drop_duplicates("person").set_index("person")
    last = scans[~again].drop_duplicates("person", keep="last").set_index("person")
    pairs = scans.assign(before=scans["row"].shift(fill_value=0))[again]
    pairs = pairs.drop_duplicates("person").set_index("person").reindex(first.index)
    return pd.DataFrame(
        {
            "fold": visits["fold"].to_numpy()[first["row"]],
            "diagnosis": visits["diagnosis"].fillna("").to_numpy()[first["row"]],
            "first": first["row"],
            "last": last["row"],
            "days": last["days"] - first["days"],
            "scan": pairs["before"].fillna(first["row"]),
            "rescan": pairs["row"].fillna(first["row"]),
        }
    )
