"""A cohort's clinical visits on the forecast's clock, and when each of them became known."""

from dataclasses import dataclass

import pandas as pd

from cingulum.cohorts.layout import Windows
from cingulum.cohorts.pairing import nearest
from cingulum.records.errors import InputError
from cingulum.records.lineage import CohortRef
from cingulum.records.visits import CALENDAR, DAYS_PER_MONTH, DIAGNOSES, FORECAST_CEILINGS
from cingulum.registry.gate import admit
from cingulum.registry.settings import CohortChoice
from cingulum.store.workspace import Workspace
from cingulum.workflows.job import Job
from cingulum.workflows.tadpole.settings import TadpoleSettings

TARGETS = ("diagnosis", *FORECAST_CEILINGS)
# A scan's row takes its labels, its PET and its measures from visits up to this much later.
SCAN_DELAY_DAYS = max(Windows().model_dump().values())
_FEWEST = 15


@dataclass(frozen=True)
class History:
    """`observed` has `person`, `day`, `known`, `age` and the `TARGETS`, with diagnoses numbered.

    Days count from the forecast date. A row was measured on `day`, and is settled on `known`.
    """

    cohort: CohortRef
    observed: pd.DataFrame
    wanted: pd.Series  # the id in the forecast file, by person, of those to forecast


def check_tadpole(job: Job, settings: TadpoleSettings, workspace: Workspace) -> None:
    """Raise if the cohort may not be used, or lacks what the forecasts need."""
    listed = _listed(job, settings)
    if listed.role == "external":
        raise InputError(
            f"Forecasts are learned from the training people of {settings.cohort}, which is "
            "external. Take it out of `cohorts`, or name a training cohort in `study.tadpole`."
        )
    generated = job.synthetic.get(listed.name)
    if generated and not (generated.clinical and settings.after_months):
        raise InputError(
            f"To forecast the synthetic cohort {settings.cohort}, give it `clinical: true`, and "
            "set `study.tadpole.after_months`."
        )
    if not generated:
        load_history(job, settings, workspace, "check")


def load_history(job: Job, settings: TadpoleSettings, workspace: Workspace, action: str) -> History:
    choice = _listed(job, settings)
    (cohort,) = admit(workspace, [choice], job.use, action=action).cohorts
    visits = cohort.visits.rename(columns=str.casefold)
    observed = observations(visits, settings)
    past = observed[observed["known"] < 0]
    _require_follow_up(past if settings.after_months is None else observed, settings.cohort)

    asked = visits[visits["d2"] == 1] if "d2" in visits else visits
    asked = asked[asked["person"].isin(past["person"])].drop_duplicates("person")
    if asked.empty:
        raise InputError(
            f"Nobody in {settings.cohort} can be forecast. It takes a visit before the forecast "
            "date and, where the cohort has the column, D2 = 1."
        )
    rid = asked["person"].str.extract(r"^adni:(\d+)$")[0].fillna(asked["subject"])
    return History(cohort.ref, observed, rid.set_axis(asked["person"]))


def observations(visits: pd.DataFrame, settings: TadpoleSettings) -> pd.DataFrame:
    """Return each dated measurement once."""
    _require_columns(visits, settings)
    imaged = visits["mri"].notna() | visits["pet"].notna()
    day = forecast_days(visits, settings)
    rows = visits[["person", "age", *FORECAST_CEILINGS]].assign(
        diagnosis=visits["diagnosis"].map({name: k for k, name in enumerate(DIAGNOSES)}),
        day=day,
        known=day + SCAN_DELAY_DAYS * imaged,
    )
    rows = rows.astype(dict.fromkeys(TARGETS, "float64"))
    window = Windows().diagnosis
    scans, clinical = rows[imaged], rows[~imaged]
    for target in TARGETS:  # A scan repeats the value of a visit near it, and a rescan the scan's.
        sources = [
            nearest(scans, others, target, window, by="person", direction=direction)
            for others, direction in ((clinical, "nearest"), (scans, "backward"))
        ]
        copied = (scans[target] == sources[0]) | (scans[target] == sources[1])
        copied |= scans.duplicated(["person", "day", target])
        rows.loc[scans.index[copied], target] = float("nan")
    rows = rows.dropna(subset="day").dropna(subset=TARGETS, how="all")
    return rows.sort_values(["person", "day"], kind="stable", ignore_index=True)


def forecast_days(visits: pd.DataFrame, settings: TadpoleSettings) -> pd.Series:
    """Return the days from the forecast date to each visit, or NaN where they cannot be told."""
    if settings.after_months is None:
        return visits["days"] - visits.get(CALENDAR, float("nan"))
    # Another cohort counts the same person's days from another first visit.
    own = visits["cohort"].str.lower() == settings.cohort.lower()
    return visits["days"].where(own) - settings.after_months * DAYS_PER_MONTH


def _listed(job: Job, settings: TadpoleSettings) -> CohortChoice:
    """Return the job's own choice of the cohort, which may fix its version, if it has one."""
    choices = {choice.name.lower(): choice for choice in job.cohorts}
    return choices.get(settings.cohort.lower(), CohortChoice(name=settings.cohort))


def _require_columns(visits: pd.DataFrame, settings: TadpoleSettings) -> None:
    name = settings.cohort
    if settings.after_months is None and CALENDAR not in visits:
        raise InputError(
            f"The cohort {name} has no calendar dates, so 1 January 2018 cannot be found in it. "
            "Add it with `--format tadpole`, or set `study.tadpole.after_months`."
        )
    for column, ceiling in FORECAST_CEILINGS.items():
        values = visits.get(column)
        if values is None or not pd.api.types.is_numeric_dtype(values):
            raise InputError(f"TADPOLE's forecasts need numbers in a column {column} of {name}.")
        if wrong := int(((values < 0) | (values > ceiling)).sum()):
            raise InputError(
                f"{wrong} values of {column} in {name} lie outside 0 to {ceiling:g}. Correct them "
                "and add the cohort again. Ventricles are a share of the intracranial volume."
            )


def _require_follow_up(observed: pd.DataFrame, name: str) -> None:
    for target in TARGETS:
        days = observed.dropna(subset=target).groupby("person")["day"].nunique()
        if (followed := int((days > 1).sum())) < _FEWEST:
            raise InputError(
                f"Only {followed} people of {name} have {target} at two visits that a forecast "
                f"can learn from, and it needs {_FEWEST}. Use a larger cohort, or remove "
                "`study.tadpole`."
            )
