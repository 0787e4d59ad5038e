"""Fixtures for real data and a real S3 server. Tests that lack them skip and say why."""

import os
import shutil
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from support.s3 import s3_environment, seaweedfs

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public scans and tables that CINGULUM_TEST_DATA names."""
    folder = os.environ.get("CINGULUM_TEST_DATA")
    if not folder:
        pytest.skip("needs real scans and tables: set CINGULUM_TEST_DATA")
    assert Path(folder).is_dir(), f"CINGULUM_TEST_DATA names no folder: {folder}"
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """A SeaweedFS on loopback. The AWS variables point at it from here on."""
    if not shutil.which("weed"):
        pytest.skip("needs an S3 server: put SeaweedFS's `weed` on PATH")
    with seaweedfs(tmp_path_factory.mktemp("s3")) as url, pytest.MonkeyPatch.context() as patch:
        for name, value in s3_environment(url).items():
            patch.setenv(name, value)
        yield url


@pytest.fixture
def s3_uri(s3_server):
    """An empty prefix on the S3 server."""
    return f"s3://test/{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished job on a tiny synthetic cohort: its `workspace`, `job` file and `run`."""
    from support.tiny_job import run_tiny_job

    return run_tiny_job(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_study(tiny_run, tmp_path_factory):
    """A finished study on three folds and two transfers: its `workspace`, `job` file and `run`."""
    from support.tiny_study import run_tiny_study

    return run_tiny_study(tiny_run, tmp_path_factory.mktemp("study"))
