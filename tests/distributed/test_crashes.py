"""Run as a script, this file is the driver that its test starts: Ray needs a fresh process."""

import os
import subprocess
import sys
from functools import partial

import pytest


@pytest.mark.ray
def test_work_that_always_kills_its_worker_ends_with_an_error():
    done = subprocess.run([sys.executable, __file__], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "A worker died 6 times" in done.stdout and "Its process or its node died" in done.stdout
    assert "deprecated" not in done.stderr


if __name__ == "__main__":
    from cingulum.distributed.cluster import Cluster
    from cingulum.distributed.settings import Resources
    from cingulum.records.errors import Crash

    with Cluster(resources := Resources(max_failures=0)) as cluster:
        with pytest.raises(Crash) as raised:
            list(cluster.map(os._exit, [1]))
        print(raised.value)
        from cingulum.distributed.side_by_side import tasks

        with tasks() as start:
            print(start(partial(os._exit, 1), resources).exception())
            assert isinstance(start(partial(int, "x"), resources).exception(), ValueError)
