"""Searches a job's settings on its training and validation people."""

from dataclasses import replace
from typing import Any

import numpy as np

from cingulum.distributed.cluster import Cluster
from cingulum.learning.validation import validation_score
from cingulum.records.errors import InputError
from cingulum.records.lineage import Lineage
from cingulum.records.mapper import Mapper
from cingulum.records.progress import say
from cingulum.registry.leakage import fitted_people
from cingulum.store.leases import holding
from cingulum.store.results import Result
from cingulum.workflows.experiment import Experiment, plan_experiment
from cingulum.workflows.job import Job
from cingulum.workflows.launch import train_on_cluster
from cingulum.workflows.people import People
from cingulum.workflows.preprocess import Preprocessed
from cingulum.workflows.search.lineage import DESCRIPTION
from cingulum.workflows.search.outcome import Searched, write_outcome
from cingulum.workflows.search.settings import MOST_TRIALS
from cingulum.workflows.search.space import Space
from cingulum.workflows.search.trials import Trials

_VERSION = 1  # of a search's folder. Raise it too whenever the same inputs would search otherwise.
_DEVELOPMENT = ("train", "validation")
_EXECUTION = {"space", "objective", "trials", "hours", "workers", "at_once"}


def search(
    job: Job, people: People, prepared: Preprocessed, start: Result | None, cluster: Cluster | None
) -> Searched:
    """Run or continue the job's search. Without a `cluster`, trials run in turn in this process."""
    space = Space(job)
    people = replace(people, visits=people.visits[people.visits["split"].isin(_DEVELOPMENT)])
    developed = prepared.visits["split"].isin(_DEVELOPMENT)
    prepared = replace(prepared, visits=prepared.visits[developed].reset_index(drop=True))

    def plan(its_job: Job, mapper: Mapper) -> Experiment:
        return plan_experiment(its_job, people, prepared, start, mapper, tested=False)

    base = plan(space.trial_job({}), cluster.map if cluster else map)
    _refuse_unscorable(base)
    result = _begin(space, base, people)
    searched = {"searched": job.searched | {result.key: job.name}}

    def plan_trial(values: dict[str, Any]) -> Experiment:
        # Trials carry the search's lineage, so the winner's stages are those of the final job.
        # The driver fits any further harmoniser itself, since trials may hold every CPU.
        return plan(space.trial_job(values).model_copy(update=searched), map)

    # A search can always go on, so its driver holds the lease of a part that is never complete.
    with holding(replace(result, key=f"{result.key}/driver")):
        trials = Trials(space, result.folder, plan_trial)
        if trials.wanted:
            say(f"Searching {len(space.dimensions)} setting(s), in {result.folder.uri}")
            _run(trials, space, base, cluster)
        return write_outcome(result, space, trials, base)


def _begin(space: Space, base: Experiment, people: People) -> Result:
    """Everyone behind a trial's score is behind the settings, a checkpoint's people included."""
    scored = base.results[space.stage]
    behind = scored.lineage() | people.lineage("search", people.visits)
    lineage = Lineage.of("search", set().union(*fitted_people(behind).values()), behind.cohorts)
    rules = space.settings.model_dump(exclude=_EXECUTION)
    inputs = _VERSION, scored.key, space.dimensions, rules, lineage.key
    result = Result.of(scored.workspace, "search", *inputs)
    result.begin(lineage)
    description = {"format": _VERSION, "varies_pretraining": space.varies_pretraining}
    result.folder.write_json(DESCRIPTION, description)
    return result


def _run(trials: Trials, space: Space, base: Experiment, cluster: Cluster | None) -> None:
    if cluster is None:
        while asked := trials.ask():
            number, work = asked
            work(base.job.resources.model_copy(update={"workers": 1}))
            trials.end(number)
        return
    cluster.connect()
    from cingulum.distributed.side_by_side import share_out
    from cingulum.distributed.tuning import run_trials

    shared = base.results.get("pretrain")
    if shared and not space.varies_pretraining and not shared.complete:
        # It gets the job's own workers. Left to the trials, one would train it as the rest wait.
        alone = replace(base, job=space.job_with({}), results={"pretrain": shared})
        train_on_cluster(alone, shared.workspace, cluster)
    most = space.settings.at_once or space.settings.most_trials or MOST_TRIALS
    resources, room = share_out(base.job.resources, most)
    say(f"Running up to {min(most, room)} trial(s) at once, each on {resources}.")
    run_trials(trials, resources, min(most, room))


def _refuse_unscorable(experiment: Experiment) -> None:
    visits, tasks = experiment.development.visits, []
    for target in experiment.supervision.targets:
        rows = target.index_rows(visits)
        held = rows[visits["split"].to_numpy()[rows] == "validation"]
        guesses = np.full((len(held), target.outputs), 1 / target.outputs)
        tasks.append((target, target.values(visits)[held], guesses))
    if "score" not in validation_score(tasks, decided=False):
        raise InputError(
            "Trials cannot be scored: no task has enough labelled validation people. Name a task "
            "under `tasks`, or raise `split.validation`."
        )
