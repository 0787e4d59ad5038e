import errno
import os
import pickle

import pytest

from cingulum.records.errors import StorageError
from cingulum.store import retries
from cingulum.store.fingerprints import File, _digest
from cingulum.store.sources import local_copy
from cingulum.store.workspace import Workspace


@pytest.fixture(autouse=True)
def hasty(monkeypatch):
    monkeypatch.setattr(retries, "_LONGEST_PAUSE_SECONDS", 0.01)


@pytest.mark.parametrize("fault", ["down", 500, 503])
def test_every_kind_of_call_outlasts_an_outage(proxy, s3_uri, fault, capsys):
    def download():
        with local_copy(workspace.path("a")) as path:
            return path.read_bytes()

    workspace = Workspace.open(s3_uri)
    assert not workspace.exists("a")
    workspace.write("a", b"old")
    digest = _digest(source := File(workspace.path("a"), 3, ""))
    for call, expected in (
        (lambda: _digest(source), digest),
        (lambda: workspace.write("a", b"new"), None),
        (lambda: workspace.read("a"), b"new"),
        (download, b"new"),
        (lambda: workspace.exists("a"), True),
        (lambda: workspace.create("b", b"b"), True),
        (lambda: workspace.create("b", b"b"), False),
        (workspace.children, ["a", "b"]),
        (lambda: workspace.delete("b"), None),
        (workspace.files, ["a"]),
    ):
        proxy.fault = lambda request, faults=iter([fault] * 2): next(faults, None)  # noqa: B008
        assert call() == expected
        assert "Storage is away" in capsys.readouterr().err


def test_a_creator_whose_answer_is_lost_still_knows_that_it_won(proxy, s3_uri):
    workspace, faults = Workspace.open(s3_uri), iter(["mute"])
    assert not workspace.exists("a")
    proxy.fault = lambda request: next(faults, None)
    assert workspace.create("a", b"a") is True
    assert [r.status for r in proxy.requests if r.method == "PUT"][-2:] == [200, 412]


def test_a_refusal_and_an_address_that_never_answered_fail_at_once(proxy, s3_uri):
    for fault in ("down", 403):
        proxy.fault, before = lambda request, fault=fault: fault, len(proxy.requests)
        with pytest.raises(StorageError, match="Check the bucket"):
            Workspace.open(s3_uri).read("a")
        assert len(proxy.requests) <= before + 2  # aiohttp itself repeats once


def test_a_worker_that_starts_during_an_outage_waits_but_not_for_ever(proxy, s3_uri, monkeypatch):
    monkeypatch.setattr(retries, "_PATIENCE_SECONDS", 0.5)
    proxy.fault = lambda request: "down"
    with pytest.raises(StorageError, match=r"Gave up after \d+ s\. Cannot access"):
        pickle.loads(pickle.dumps(Workspace.open(s3_uri))).read("a")


def test_a_stale_handle_does_not_pass_for_an_absent_file(tmp_path, monkeypatch):
    def stale_once(function):
        failures = [OSError(errno.ESTALE, "Stale file handle")]

        def call(path, **options):
            if failures and str(path).startswith(str(tmp_path)):
                raise failures.pop()
            return function(path, **options)

        return call

    (workspace := Workspace.open(tmp_path)).write("a/b", b"b")
    monkeypatch.setattr(os, "stat", stale_once(os.stat))
    monkeypatch.setattr(os, "scandir", stale_once(os.scandir))
    assert workspace.exists("a/b") and not workspace.exists("a/b/c")
    assert workspace.files() == ["a/b"]


def test_a_stale_handle_of_a_network_disk_is_tried_again(tmp_path, monkeypatch):
    def fsync(descriptor, failures=[OSError(errno.ESTALE, "Stale file handle")]):  # noqa: B006, B008
        if failures:
            raise failures.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    Workspace.open(tmp_path).write("a", b"a")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"a"]
