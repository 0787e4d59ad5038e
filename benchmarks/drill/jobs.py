"""One of the drill's jobs, handled through the command line as its user would."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load

from benchmarks.drill.journal import Journal, Step
from benchmarks.drill.network import DASHBOARD, Site, wait_for
from cingulum.distributed.jobs import JobsClient
from cingulum.store.workspace import Workspace

JOB_FILE = Path(__file__).with_name("job.yaml")
CINGULUM = [sys.executable, "-m", "cingulum"]
_TRAINED = ("results/pretrain/", "results/finetune/", "results/evaluate/")


def cingulum(*words: str, **variables: str) -> subprocess.CompletedProcess:
    command = [*CINGULUM, *words, "--address", DASHBOARD]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


class Job:
    """It has a workspace of its own, named after it."""

    def __init__(self, site: Site, name: str, changes: Sequence[str] = ()) -> None:
        self.site, self.name, self.journal = site, name, Journal(site.folder)
        self.workspace, self.client = Workspace(f"s3://test/{name}"), JobsClient(DASHBOARD)
        self.words = [str(JOB_FILE), f"name={name}", *changes, "--workspace", self.workspace.uri]

    def take_scans_of(self, other: "Job") -> "Job":
        """Copy all but what is trained, to save making the same scans again."""
        for name in other.workspace.files():
            if not name.startswith(_TRAINED):
                self.workspace.write(name, other.workspace.read(name))
        return self

    def submit(self, user: str = "ada") -> bool:
        """Say whether this started a job, and did not just find it running."""
        done = cingulum("submit", *self.words, "--json", CINGULUM_USER=user)
        if done.returncode:
            raise RuntimeError(f"Cannot submit {self.name}: {done.stderr}")
        answer = json.loads(done.stdout)
        self.id = answer["id"]
        return answer["new"]

    def status(self) -> str:
        return self.client.job(self.id)["status"]

    def log(self) -> str:
        return self.client.logs(self.id)

    def steps(self, rank: int = 0) -> list[Step]:
        return self.journal.steps(self.name, rank)

    def wait(self, what: str, condition: Callable[[], object]) -> object:
        """Wait for `condition()`, and fail at once if the job ends first."""

        def ready() -> object:
            ended = self.status() not in ("PENDING", "RUNNING")
            if not (found := condition()) and ended:
                raise RuntimeError(f"{self.name} ended before {what}:\n{self.log()}")
            return found

        return wait_for(what, ready)

    def train(self, count: int) -> None:
        """Let the job take some more steps."""
        target = len(self.steps()) + count
        self.wait("more steps", lambda: len(self.steps()) >= target)

    def recovery(self, start: float, before: Step) -> tuple[int, float, Step]:
        """Wait for new workers. Return the steps lost, the seconds, and their first step."""
        self.wait("a restart", lambda: self.steps()[-1].pid != before.pid)
        last = [step for step in self.steps() if step.pid == before.pid][-1]
        first = next(step for step in self.steps() if step.time > last.time)
        return last.step + 1 - first.step, first.time - start, first

    def kill_driver(self) -> None:
        drivers = [
            process
            for node in self.site.nodes
            for process in node.running(f"-m cingulum run {self.workspace.uri}/")
        ]
        for driver in drivers:
            driver.kill()
        wait_for("the job's end", lambda: self.status() == "FAILED")

    def finish(self) -> float:
        """Wait for success, and return its time."""
        self.wait("its success", lambda: self.status() == "SUCCEEDED")
        return time.time()

    def stored(self, ending: str) -> list[str]:
        return [name for name in self.workspace.files() if name.endswith(ending)]

    def weights(self) -> np.ndarray:
        """All numbers of the job's models but the mean volumes, which would swell the norm."""
        files = [load(self.workspace.read(name)) for name in self.stored("/weights.safetensors")]
        names = [(file, n) for file in files for n in sorted(file) if not n.endswith("_mean")]
        return np.concatenate([file[name].ravel() for file, name in names])

    def losses(self) -> np.ndarray:
        """The loss of every step, which another batch or a lost queue would change."""
        summaries = (self.workspace.read_json(n)["summary"] for n in self.stored("/result.json"))
        return np.array([record["loss"] for s in summaries for record in s.get("history", ())])
