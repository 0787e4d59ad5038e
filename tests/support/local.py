"""Runs a job's real stages in this process, without Ray."""

from functools import partial

from cingulum.store.workspace import Workspace
from cingulum.workflows.job_file import load_job
from cingulum.workflows.launch import train_here
from cingulum.workflows.run import run_stages


def run_here(job, overrides=(), *, workspace, observe=None):
    workspace = Workspace.open(workspace)
    train = partial(train_here, workspace=workspace, observe=observe)
    return run_stages(load_job(job, overrides), workspace, map, train)
