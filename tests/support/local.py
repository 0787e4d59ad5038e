"""Runs a job's real stages in this process, without Ray."""

from functools import partial

from cingulum.learning.ranks import Ranks
from cingulum.store.cache import VolumeReader
from cingulum.store.workspace import Workspace
from cingulum.workflows.job_file import load_job
from cingulum.workflows.run import run_stages
from cingulum.workflows.stages import Stages


def run_here(job, overrides=(), *, workspace, observe=lambda stage, state: None):
    workspace = Workspace.open(workspace)
    fetch = partial(map, VolumeReader(workspace))

    def train(experiment):
        Stages(experiment, fetch, Ranks.current(experiment.job.resources.gpu), observe).run()

    return run_stages(load_job(job, overrides), workspace, map, train)
