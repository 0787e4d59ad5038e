"""Forecasts each person with the fold that has not seen them, and scores the forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cingulum.learning.progression import Forecaster
from cingulum.metrics.bootstrap import Estimate
from cingulum.metrics.tadpole import TITLES
from cingulum.metrics.weights import Undefined
from cingulum.records.lineage import Lineage
from cingulum.records.sheets import sheet_bytes
from cingulum.records.visits import DIAGNOSES
from cingulum.registry.gate import require
from cingulum.registry.leakage import fitted_people, refuse_leakage
from cingulum.registry.terms import Terms
from cingulum.store.results import Result
from cingulum.workflows.outputs import read_outputs
from cingulum.workflows.study.settings import CROSS_VALIDATION, MAIN
from cingulum.workflows.study.tested import Tested
from cingulum.workflows.tadpole.history import SCAN_DELAY_DAYS, History, forecast_days, load_history
from cingulum.workflows.tadpole.settings import TadpoleSettings
from cingulum.workflows.tadpole.submission import DAYS, later_visits, score, submission

WITHOUT_SCANS = "History alone, without scans"
CARRIED_FORWARD = "Last value carried forward"
_VERSION = 1
_FILE = "restricted/TADPOLE_Submission_Cingulum.csv"
_MARGINS = {"adas13": 1.0, "ventricles_icv": 0.0005}  # of a value that is carried forward


@dataclass(frozen=True)
class Forecasts:
    rows: dict[str, dict[str, Estimate]]  # by label, then by the keys of `metrics.tadpole.TITLES`
    people: int  # with a later visit to score
    notes: list[str]
    file: str | None  # the main model's forecasts, unless none could be made
    terms: Terms
    result: Result


@dataclass(frozen=True)
class _Fold:
    """Whom one fold forecasts, and the visits that its forecaster learns from."""

    number: int | None
    rids: pd.Series
    learned: pd.DataFrame


def forecast_and_score(tested: Sequence[Tested], settings: TadpoleSettings) -> Forecasts | None:
    """Give a row to each variant that has all the main job's folds. None if that has no fold."""
    runs: dict[str, dict[int | None, Tested]] = {}
    for run in tested:
        if run.protocol == CROSS_VALIDATION:
            runs.setdefault(run.variant, {})[run.fold] = run
    if not (main := runs.get(MAIN)):
        return None
    runs = {label: its for label, its in runs.items() if set(its) >= set(main)}
    first = next(iter(main.values())).experiment
    workspace = first.results["evaluate"].workspace
    history = load_history(first.job, settings, workspace, "run")
    folds = _folds(main, history, settings)

    lineage, keys = Lineage(), []
    for fold in folds:
        own = Lineage.of("calibration", fold.learned["person"], [history.cohort])
        own |= Lineage.of("scoring", fold.rids.index, [history.cohort])
        for its in runs.values():
            evaluated = its[fold.number].experiment.results["evaluate"]
            refuse_leakage(used := own | evaluated.lineage(), fold.rids.index)
            lineage |= used
            keys.append(evaluated.key)
    terms = require(workspace, lineage, first.job.use, action="run")
    result = Result.of(workspace, "tadpole", _VERSION, settings, keys, lineage.key)
    result.begin(lineage)

    people = pd.Index([person for fold in folds for person in fold.rids.index])
    truth, past = later_visits(history.observed, people), history.observed
    notes = _notes(main, history, settings, people, truth)
    rows, file = {}, None
    for label in (*runs, WITHOUT_SCANS, CARRIED_FORWARD):
        try:
            parts = [_forecast(label, runs.get(label), f, past, settings, notes) for f in folds]
            if not parts:
                raise Undefined("every fold has seen the people to forecast")
        except Undefined as reason:
            rows[label] = dict.fromkeys(TITLES, Estimate(reason=str(reason)))
            continue
        table = pd.concat(parts).sort_values(["person", "Forecast Month"], ignore_index=True)
        rows[label] = score(table, truth)
        if label == MAIN:
            result.folder.write_table("forecasts.parquet", table)
            result.folder.write(_FILE, sheet_bytes(table.drop(columns="person")))
            file = result.folder.path(_FILE)
    result.finish({"people": len(people)})
    scored = truth["person"].nunique()
    return Forecasts(rows, scored, list(dict.fromkeys(notes)), file, terms, result)


def _folds(
    main: dict[int | None, Tested], history: History, settings: TadpoleSettings
) -> list[_Fold]:
    """Give each person to the first fold that has not seen them, which tests them if any does."""
    folds, waiting, observed = [], history.wanted, history.observed
    if settings.after_months is None:  # On one calendar, nobody's later visits were known.
        observed = observed[observed["known"] < 0]
    for number, run in sorted(main.items(), key=lambda item: item[0] or 0):
        visits = run.people.visits
        developed = set(visits["person"][visits["split"].isin(("train", "validation"))])
        fitted = fitted_people(run.experiment.results["evaluate"].lineage())
        seen = waiting.index.isin(developed.union(*fitted.values()))
        if not seen.all():
            folds.append(
                _Fold(number, waiting[~seen], observed[observed["person"].isin(developed)])
            )
        waiting = waiting[seen]
    return folds


def _forecast(
    label: str,
    runs: dict[int | None, Tested] | None,
    fold: _Fold,
    observed: pd.DataFrame,
    settings: TadpoleSettings,
    notes: list[str],
) -> pd.DataFrame:
    learned = own = observed[["person", "day", "known"]][:0]
    if runs:
        run = runs[fold.number]
        development = run.experiment.development.visits
        learned = _scans(run, development[development["split"] == "validation"], settings)
        own = _scans(run, run.experiment.testing.visits, settings)
    forecaster = Forecaster(fold.learned, learned)
    if runs and not forecaster.reads_scans:
        notes.append(
            f"{label} is forecast from the history alone in at least one fold: fewer than ten "
            "validation people there have a dated scan that its model reads."
        )
    if runs or label == WITHOUT_SCANS:
        return submission(fold.rids, forecaster.forecast(observed, own, fold.rids.index, DAYS))
    now = forecaster.now(observed, own, fold.rids.index)
    chances = now[["diagnosis"]].to_numpy() == np.arange(len(DIAGNOSES))
    last = {"diagnosis": np.where(chances.any(axis=1, keepdims=True), chances, 1 / len(DIAGNOSES))}
    for name, margin in _MARGINS.items():
        last[name] = now[[name]].to_numpy() + np.array([0, -margin, margin])
    return submission(fold.rids, {name: v.repeat(len(DAYS), axis=0) for name, v in last.items()})


def _scans(run: Tested, visits: pd.DataFrame, settings: TadpoleSettings) -> pd.DataFrame:
    """Return the heads' outputs for `visits`, on the forecast's clock."""
    experiment, visits = run.experiment, visits.reset_index(drop=True)
    outputs = read_outputs(experiment.results["evaluate"], visits, experiment.supervision.targets)
    day = forecast_days(visits, settings)
    when = visits[["person"]].assign(day=day, known=day + SCAN_DELAY_DAYS)
    return when.join(pd.DataFrame(np.hstack(outputs)))


def _notes(
    main: dict[int | None, Tested],
    history: History,
    settings: TadpoleSettings,
    people: pd.Index,
    truth: pd.DataFrame,
) -> list[str]:
    scanned, late = set(), False
    for run in main.values():
        testing, development = run.experiment.testing.visits, run.experiment.development.visits
        scanned |= set(testing["person"][forecast_days(testing, settings) + SCAN_DELAY_DAYS < 0])
        late |= not (forecast_days(development, settings) < 0).all()
    months = settings.after_months
    start = f"{months:g} months after each first visit" if months else "1 January 2018"
    notes = [
        f"Forecasts for {len(people)} people of {history.cohort.name} start from {start}. "
        f"{len(scanned.intersection(people))} have a scan from over a year before, which the model "
        f"reads. {truth['person'].nunique()} have a later visit to score. The folds are pooled, "
        "as in the forecast file."
    ]
    if lacking := len(history.wanted) - len(people):
        notes.append(f"{lacking} people have no forecast, since every finished fold has seen them.")
    if late and not months:
        notes.append(
            "The networks were trained on other people's scans from 2018 or later, or of unknown "
            "date, which the challenge's entrants did not have."
        )
    return notes
