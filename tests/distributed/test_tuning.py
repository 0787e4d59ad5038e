"""Run as a script, this file is the driver that its test starts: Ray needs a fresh process."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

PLAN = ["returns", "returns", "dies once", "raises", "returns"]


def work(folder, number, resources):
    log = folder / str(number)
    first = not log.exists()
    with log.open("a") as file:
        print(os.getpid(), file=file)
    if PLAN[number] == "dies once" and first:
        os._exit(1)
    if PLAN[number] == "raises":
        raise MemoryError("no room")


class Scripted:
    def __init__(self, folder):
        self.folder, self.numbers, self.ends = folder, list(range(len(PLAN))), []

    def ask(self):
        if self.numbers:
            number = self.numbers.pop(0)
            return number, partial(work, self.folder, number)

    def end(self, number, error=None):
        self.ends.append([number, error])

    def tick(self):
        pass


@pytest.mark.ray
def test_workers_are_reused_and_a_failed_trial_is_tried_again_and_ends_alone(tmp_path):
    done = subprocess.run(
        [sys.executable, __file__, tmp_path], capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr
    errors = [None, None, None, "MemoryError: no room", None]
    assert "Trial" not in done.stdout
    ends = json.loads(done.stdout.splitlines()[-1])
    assert ends == [[number, error] for number, error in enumerate(errors)]
    processes = [(tmp_path / str(number)).read_text().split() for number in range(len(PLAN))]
    assert [len(tries) for tries in processes] == [1, 1, 2, 2, 1]
    assert processes[0] == processes[1] == processes[2][:1]
    assert processes[4][0] not in processes[3]  # An error may have left its GPU unusable.


if __name__ == "__main__":
    from cingulum.distributed.cluster import Cluster
    from cingulum.distributed.settings import Resources

    resources, trials = Resources(workers=1, gpu=False, max_failures=1), Scripted(Path(sys.argv[1]))
    with Cluster(resources) as cluster:
        cluster.connect()
        from cingulum.distributed.tuning import run_trials

        run_trials(trials, resources, 1)
    print(json.dumps(trials.ends))
