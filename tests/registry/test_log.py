import contextlib
import subprocess
import sys

import pytest

from cingulum.records.errors import Refusal
from cingulum.registry import log
from cingulum.registry.verification import read_entries
from cingulum.store.workspace import Workspace

# Withdraws invented keys, and prints each once it is acknowledged. A doomed writer has no last
# entry, so whenever it is killed it is in the middle of writing one.
WRITER = """
import itertools, sys
from cingulum.registry import log
from cingulum.store.workspace import Workspace

uri, name, doomed = sys.argv[1:]
log.read_state(Workspace(uri))
print("ready", flush=True)
input()
for i in itertools.count() if doomed == "True" else range(6):
    log.append(Workspace(uri), lambda state: ("withdrawn", {"keys": [f"{name}-{i}"]}))
    print(f"{name}-{i}", flush=True)
"""


def withdraw(workspace, key):
    return log.append(workspace, lambda state: ("withdrawn", {"keys": [key]}))


@pytest.mark.parametrize("remote", [False, True])
def test_eight_writers_some_killed_lose_no_acknowledged_entry(tmp_path, request, remote):
    workspace = Workspace.open(request.getfixturevalue("s3_uri") if remote else tmp_path)
    acknowledged = []
    with contextlib.ExitStack() as stack:
        writers = []
        for i in range(8):
            command = [sys.executable, "-c", WRITER, workspace.uri, f"w{i}", str(i < 3)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            writers.append(stack.enter_context(subprocess.Popen(command, text=True, **pipes)))
            stack.callback(writers[-1].kill)
        assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 8
        for writer in writers:
            print(file=writer.stdin, flush=True)
        for i, writer in enumerate(writers[:3]):
            acknowledged += [writer.stdout.readline().strip() for _ in range(i + 1)]
            writer.kill()
        for writer in writers:
            acknowledged += writer.stdout.read().split()
        assert [writer.wait() for writer in writers] == [-9] * 3 + [0] * 5

    withdraw(workspace, "afterwards")
    logged = [entry.details["keys"][0] for entry in read_entries(workspace)]
    assert len(acknowledged) >= 36 and len(set(logged)) == len(logged)
    assert {*acknowledged, "afterwards"} <= set(logged) <= log.read_state(workspace).withdrawn


def test_a_writer_that_dies_before_updating_the_head_is_caught_up_with(tmp_path):
    workspace = Workspace.open(tmp_path)
    withdraw(workspace, "a")
    stale = workspace.read(log.HEAD)
    withdraw(workspace, "b")
    workspace.write(log.HEAD, stale)
    assert log.read_state(workspace).withdrawn == {"a", "b"}
    assert withdraw(workspace, "c").number == len(read_entries(workspace)) == 3


def test_a_request_that_is_sent_twice_is_logged_once(tmp_path, monkeypatch):
    workspace, create = Workspace.open(tmp_path), Workspace.create
    monkeypatch.setattr(Workspace, "create", lambda *args: create(*args) and create(*args))
    withdraw(workspace, "a")
    assert len(read_entries(workspace)) == 1


def test_no_permit_follows_a_revocation_that_races_it(desk, monkeypatch):
    desk.add("trial", "adni")
    pending, create = [desk.grant("adni")], Workspace.create

    def overtaken(*args):
        if pending:
            desk.run("licence", "revoke", pending.pop())
        return create(*args)

    monkeypatch.setattr(Workspace, "create", overtaken)
    with pytest.raises(Refusal, match="was revoked"):
        desk.admit("trial")
    assert [entry.event for entry in read_entries(desk.workspace)][-2:] == ["revoked", "refused"]


def test_the_gate_s_requests_do_not_grow_with_the_log(desk, monkeypatch):
    desk.add("trial", "open")
    names, access = [], Workspace._access
    monkeypatch.setattr(Workspace, "_access", lambda *args: names.append(args[1]) or access(*args))
    for _ in range(20):
        names.clear()
        desk.admit("trial")
        assert len(names) == 6 and log.ENTRIES not in names
