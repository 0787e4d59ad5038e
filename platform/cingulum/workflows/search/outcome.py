"""What a search leaves: its best settings as a file that jobs include, and its report."""

from dataclasses import dataclass
from typing import Any

import optuna
import yaml
from optuna.trial import FrozenTrial, TrialState

from cingulum.report.search import Ending, SearchReport, Trial, render_search
from cingulum.store.results import Result
from cingulum.workflows.experiment import Experiment
from cingulum.workflows.job import Job
from cingulum.workflows.search.importance import importance
from cingulum.workflows.search.journal import ERROR
from cingulum.workflows.search.pruning import REFERENCE
from cingulum.workflows.search.space import Space, nested
from cingulum.workflows.search.trials import STUDY_FILE, Trials

_OBJECTIVES = {"probe": "Linear probe", "finetuned": "Fine-tuned validation score"}
_STATES: dict[TrialState, Ending] = {
    TrialState.COMPLETE: "complete",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
}


@dataclass(frozen=True)
class Searched:
    """`score` is of validation people and the best of many, so it is no estimate of performance."""

    job: Job  # with the best settings, and this search in `searched`
    key: str
    report: str
    settings: str  # the file that a job can include
    study: str  # the file that optuna-dashboard opens
    objective: str
    score: float
    first_score: float | None  # of the paper's settings; None if that trial did not complete
    values: dict[str, Any]  # by dotted name
    trials: int  # complete or pruned
    worker_seconds: float


def write_outcome(result: Result, space: Space, trials: Trials, base: Experiment) -> Searched:
    folder, job, study = result.folder, space.job, trials.study
    every, best = study.get_trials(deepcopy=False), _best(study)
    values, searched = space.values(best.params), job.searched | {result.key: job.name}
    lineage, objective = result.lineage(), _OBJECTIVES[space.objective]
    synthetic = any(cohort.synthetic for cohort in lineage.cohorts)
    text = (
        f"# Trial {best.number} of a search{' on synthetic data' * synthetic}. "
        f"{objective}: {best.value:.4f}.\n"
        "# Keep `searched`: it refuses any job that would test on the search's people.\n"
    ) + yaml.safe_dump(
        nested(values) | {"searched": searched, "search": None}, sort_keys=False, allow_unicode=True
    )
    people = base.development.visits.groupby("split")["person"].nunique()
    report = SearchReport(
        job=job.name,
        synthetic=synthetic,
        objective=objective,
        trials=[_row(trial) for trial in every],
        best=best.number,
        steps=getattr(job, space.stage).steps,
        space={name: str(dimension) for name, dimension in space.dimensions.items()},
        logarithmic=[name for name, d in space.dimensions.items() if d.range and d.range.log],
        importance=importance(study),
        people={split: int(count) for split, count in people.items()},
        seconds=trials.seconds,
        worker_seconds=trials.worker_seconds,
        settings_file=text,
        acknowledgements=base.terms[space.stage].acknowledgements,
    )
    trials.tick(save=True)
    folder.write("best.yaml", text.encode())
    folder.write("report.html", render_search(report).encode())
    count = sum(trial.value is not None for trial in every)
    result.finish({"trials": count, "best": best.number, "score": best.value, "values": values})
    assert best.value is not None
    return Searched(
        space.job_with(values).model_copy(update={"searched": searched}),
        result.key,
        folder.path("report.html"),
        folder.path("best.yaml"),
        folder.path(STUDY_FILE),
        objective,
        best.value,
        every[0].value if every[0].user_attrs.get(REFERENCE) == "paper" else None,
        values,
        count,
        trials.worker_seconds,
    )


def _best(study: optuna.Study) -> FrozenTrial:
    """Of equal scores the first wins, so the paper's settings stand unless they are beaten."""
    complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    return max(complete, key=lambda trial: trial.values[0])


def _row(trial: FrozenTrial) -> Trial:
    return Trial(
        trial.number,
        _STATES.get(trial.state, "unfinished"),
        trial.value,
        trial.params,
        sorted(trial.intermediate_values.items()),
        trial.user_attrs.get(REFERENCE, ""),
        trial.user_attrs.get(ERROR, ""),
    )
