"""The order of training, on runs that only mark their results complete."""

import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from cingulum.distributed.settings import Resources
from cingulum.records.background import in_background
from cingulum.records.errors import Crash
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows.study.schedule import train_all
from cingulum.workflows.study.tested import Cell


@dataclass(frozen=True)
class Run:
    results: dict
    job: SimpleNamespace

    @property
    def complete(self):
        return all(result.complete for result in self.results.values())

    def stored(self):
        return [result.complete for result in self.results.values()]


def study(folder, paths, workers=None):
    """A run `abc` has the results a, ab and abc, so runs share the stages of a common prefix."""
    workspace, runs = Workspace.open(folder), {}
    for at, path in enumerate(paths):
        results = {f"s{n}": Result(workspace, f"s{n}", path[:n]) for n in range(1, len(path) + 1)}
        job = SimpleNamespace(resources=Resources(workers=workers and workers[at]))
        runs[Cell(f"{path}{at}", "ablation", "cross-validation", 0)] = Run(results, job)
    return runs


def lanes(train, room):
    def work(run):
        for result in run.results.values():
            if not result.complete:
                train(result.key)
                result.finish({})

    @contextmanager
    def threads(runs, most):
        yield (lambda run: in_background(work, run)), room

    return threads


stage = st.sampled_from("ab")
runs_and_workers = st.lists(st.tuples(st.text(stage, min_size=3, max_size=3), st.integers(1, 3)))


@given(runs_and_workers, st.sets(st.text(stage, min_size=1, max_size=3)), st.integers(1, 4))
def test_each_stage_is_tried_once_and_a_failure_takes_only_the_runs_that_need_it(
    given_runs, broken, room
):
    paths, tried = [path for path, _ in given_runs], []

    def train(key):
        tried.append(key)
        if key in broken:
            raise MemoryError(key)

    def first_broken(path):
        return next((path[:n] for n in (1, 2, 3) if path[:n] in broken), None)

    with tempfile.TemporaryDirectory() as folder:
        runs = study(folder, paths, [workers for _, workers in given_runs])
        reasons = train_all(runs, lanes(train, room), None)
        needed = {path[:n] for path in paths for n in (1, 2, 3)}
        assert sorted(tried) == sorted(key for key in needed if not first_broken(key[:-1]))
        causes = {cell: first_broken(path) for cell, path in zip(runs, paths, strict=True)}
        assert reasons == {cell: f"MemoryError: {key}" for cell, key in causes.items() if key}

        before, again = set(tried) - broken, []
        assert train_all(runs, lanes(again.append, room), None) == {}
        assert sorted(again) == sorted(needed - before)


def test_no_lane_waits_for_a_shared_stage_while_there_is_other_work(tmp_path):
    """The shared stage ends only after the unrelated runs, which two lanes must get through."""
    others_done, order = threading.Event(), []

    def train(key):
        assert key != "s" or others_done.wait(10)
        order.append(key)
        if key == "y1":
            others_done.set()

    runs = study(tmp_path, ["s1", "s2", "s3", "x1", "y1"])
    assert train_all(runs, lanes(train, 2), None) == {}
    assert order[:5] == ["x", "x1", "y", "y1", "s"]


def test_shared_stages_start_first_and_at_once_is_a_limit(tmp_path):
    order = []
    train_all(study(tmp_path, ["x1", "s1", "s2"]), lanes(order.append, 9), 1)
    assert order == ["s", "x", "x1", "s1", "s2"]


def test_a_run_that_crashes_is_started_again_as_long_as_it_gets_on(tmp_path):
    tried = []

    def train(key):
        tried.append(key)
        if key == "abc" or tried == ["a", "ab"]:
            raise Crash("Its node died.")

    reasons = train_all(study(tmp_path, ["abc"]), lanes(train, 1), None)
    assert tried == ["a", "ab", "ab", "abc", "abc"]
    assert list(reasons.values()) == ["Its node died."]
