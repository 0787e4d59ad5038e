import json
import threading
import time
from types import SimpleNamespace

import fsspec.config
import pytest
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer

from cingulum.distributed import telemetry
from cingulum.learning.ranks import Ranks
from cingulum.records.errors import StorageError
from cingulum.records.lineage import Lineage
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows import recording
from cingulum.workflows.events import tag
from cingulum.workflows.job import Job
from cingulum.workflows.recording import Recorder

NAME = '../a "run"\nnamed ü'


class Run:
    """An experiment's folders, a loop's state, and what Ray would be told."""

    def __init__(self, uri, monkeypatch):
        self.result = Result.of(Workspace.open(uri), "pretrain")
        self.result.begin(Lineage())
        job = Job(name=NAME, cohorts=["x"], use={"project": "memory"})
        self.experiment = SimpleNamespace(job=job, results={"pretrain": self.result})
        self.exported = []
        for module in (recording, telemetry):
            monkeypatch.setattr(module, "export", lambda *metric: self.exported.append(metric))
        monkeypatch.setattr(recording, "_TICK_SECONDS", 0.01)
        monkeypatch.setattr(recording, "_FLUSH_SECONDS", 0)

    def recorder(self, rank=0):
        return Recorder(self.experiment, Ranks(rank, 2))

    def train(self, record, history, until, loss=1.0):
        schedule = SimpleNamespace(schedule=SimpleNamespace(steps=99))
        for step in range(len(history) + 1, until + 1):
            history.append(
                {"step": step, "loss": loss, "intra": 2, "volumes_per_second": 9, "data_wait": 0.5}
            )
            record("pretrain", SimpleNamespace(step=step, history=history, objective=schedule))

    def losses(self, reader=None):
        reader = reader or EventMultiplexer()
        reader.AddRunsFromDirectory(self.result.workspace.path("results")).Reload()
        runs = [run for run, tags in reader.Runs().items() if tags["scalars"]]
        return [(e.step, e.value) for run in runs for e in reader.Scalars(run, "loss/total")]

    def values(self, name):
        return [value for its, value, _ in self.exported if its == name]


@pytest.fixture
def run(tmp_path, monkeypatch):
    return Run(tmp_path, monkeypatch)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_tensorboard_reads_a_real_jobs_whole_history(tiny_run):
    terms = {
        "pretrain": {"intra", "cross", "byol", "long", "long_cross", "site"},
        "finetune": {"diagnosis", "conversion", "amyloid", "distillation"},
    }
    for stage, model in (("pretrain", tiny_run.run.encoders), ("finetune", tiny_run.run.model)):
        folder = Workspace.open(model.removesuffix("/model"))
        reader = EventMultiplexer().AddRunsFromDirectory(folder.uri).Reload()
        ((name, tags),) = reader.Runs().items()
        read = {(t, e.step): e.value for t in tags["scalars"] for e in reader.Scalars(name, t)}
        history = json.loads(folder.read("result.json"))["summary"]["history"]
        stored = {(tag(k), r["step"]): v for r in history for k, v in r.items() if k != "step"}
        assert read == pytest.approx(stored, rel=1e-6)
        losses = {t.removeprefix("loss/") for t in tags["scalars"] if t.startswith("loss/")}
        assert losses == {"total", *terms[stage]}


@pytest.mark.parametrize("place", ["tmp_path", "s3_uri"])
def test_a_resumed_run_shows_each_step_once_also_to_an_open_reader(place, request, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "s3", {"use_listings_cache": False})  # as documented
    run, history, watcher = Run(request.getfixturevalue(place), monkeypatch), [], EventMultiplexer()
    with pytest.raises(KeyboardInterrupt), run.recorder() as record:
        for until in (3, 6):
            run.train(record, history, until)
            eventually(lambda: len(run.losses(watcher)) == until)  # noqa: B023
        raise KeyboardInterrupt
    with run.recorder() as record:
        run.train(record, history[:4], 8, loss=2.0)
    expected = [(step, 1 + (step > 4)) for step in range(1, 9)]
    assert run.losses() == expected
    assert run.losses(watcher) == expected
    (file,) = filter((folder := run.result.folder / "tensorboard").read, folder.files())
    assert file.startswith("-a-run-named-/events.out.tfevents.")


def test_steps_that_a_killed_attempt_never_wrote_come_from_the_checkpoint(run):
    run.train(lambda *_: None, history := [], 5)
    with run.recorder() as record:
        run.train(record, history, 6)
    assert [step for step, _ in run.losses()] == [1, 2, 3, 4, 5, 6]


def test_only_a_start_after_a_failure_is_a_restart_and_only_on_one_rank(run):
    counts = []
    for fails in (False, True, True, False, False):
        try:
            with run.recorder(0), run.recorder(1):
                assert not fails
        except AssertionError:
            pass
        counts.append(sum(run.values("restarts")))
    assert counts == [0, 0, 1, 2, 2]


def test_metrics_say_where_training_is_under_labels_that_name_no_one(run):
    start = time.monotonic()
    with run.recorder() as record:
        run.train(record, [], 3)
        record.on_cache_read(False)
        time.sleep(0.1)
    assert 0.1 <= sum(run.values("worker_seconds")) <= time.monotonic() - start
    last = {(name, labels.get("term")): value for name, value, labels in run.exported}
    assert last["loss", "total"] == 1 and last["loss", "intra"] == 2 and last["step", None] == 3
    assert last["volumes_per_second", None] == 9 and last["data_wait", None] == 0.5
    assert {value for *_, labels in run.exported for value in labels.values()} == {
        *("memory", r'../a "run"\nnamed \xfc', run.result.key[:8]),
        *("pretrain", "total", "intra", "cpu", "miss"),
    }


def test_other_ranks_export_only_their_own_time_and_write_nothing(run):
    with run.recorder(1) as record:
        run.train(record, [], 3)
    assert {name for name, *_ in run.exported} == {"worker_seconds", "idle_seconds", "data_wait"}
    assert run.result.folder.files() == ["lineage.json"]


def test_failures_are_told_once_and_made_up_for(run, monkeypatch, capsys):
    failures = []

    def fail(*_):
        failures.append(1)
        raise StorageError("It is away.")

    with run.recorder() as record:
        with monkeypatch.context() as patch:
            patch.setattr(Workspace, "write", fail)
            patch.setattr(recording, "export", fail)
            patch.setattr(telemetry, "export", fail)
            run.train(record, history := [], 3)
            record.on_cache_read(True)
            eventually(lambda: len(failures) > 20)
        run.train(record, history, 4)
    assert len(run.losses()) == 4
    assert capsys.readouterr().err.count("Training goes on. It is away.") == 2


def test_storage_that_hangs_stops_neither_the_loop_nor_the_metrics(run, monkeypatch):
    back = threading.Event()
    monkeypatch.setattr(Workspace, "exists", lambda *_: not back.wait())
    monkeypatch.setattr(recording, "_CLOSING_SECONDS", 0.05)
    with run.recorder() as record:
        run.train(record, [], 3)
        eventually(lambda: 3 in run.values("step"))
    back.set()
    eventually(lambda: len(run.losses()) == 3)
