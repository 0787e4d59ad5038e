from contextlib import nullcontext, suppress
from dataclasses import replace
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.records.errors import StorageError
from cingulum.records.lineage import CohortRef, Lineage
from cingulum.store.leases import Superseded, holding
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace

LINEAGE = Lineage.of("pretraining", ["a:1"], [CohortRef(name="a", version="1", licence="open")])


def test_a_result_can_be_audited_once_begun_and_counts_once_finished(anywhere):
    result = Result.of(anywhere, "pretrain", {"seed": 0})
    assert Result.every(anywhere) == []
    result.begin(LINEAGE)
    result.folder.write("model/lineage.json", b"{}")
    assert Result.every(anywhere) == [result] and result.lineage() == LINEAGE
    assert not result.complete
    result.finish({"steps": 3})
    assert Result.of(anywhere, "pretrain", {"seed": 0}).summary() == {"steps": 3}
    assert result.complete and not Result.of(anywhere, "pretrain", {"seed": 1}).complete


def test_a_result_of_a_newer_format_is_refused(anywhere):
    result = Result.of(anywhere, "pretrain")
    result.folder.write_json("result.json", {"format": 2, "summary": {}})
    with pytest.raises(StorageError, match="newer Cingulum"):
        result.summary()


def publish(result, mark):
    with result.publishing({"by": mark}) as folder:
        for name in ("model/weights", "model/card"):
            folder.write(name, mark.encode())


def publishers(result):
    files = {result.folder.read(name).decode() for name in ("model/weights", "model/card")}
    return files | {result.summary()["by"]}


def test_a_stale_attempt_neither_publishes_nor_touches_a_newer_ones_checkpoints(anywhere):
    result = Result.of(anywhere, "pretrain")
    with holding(result) as stale:
        pass
    with holding(result) as newer:
        for attempt, step in ((newer, 5), (stale, 5), (stale, 9)):
            (checkpoints := attempt.checkpoints).save(step, str(attempt.attempt).encode)
            with pytest.raises(Superseded) if attempt is stale else nullcontext():
                checkpoints.wait()
        with pytest.raises(Superseded):
            publish(stale, "stale")
        stale.checkpoints.discard()
        assert newer.checkpoints.latest() == b"2" and not result.complete
        publish(newer, "newer")
    assert publishers(result) == {"newer"}
    assert result.folder.children() == ["lease", "model", "result.json"]


@given(pause=st.integers(0, 4), dies=st.booleans())
def test_files_of_two_attempts_never_mix_wherever_one_is_held_up(tmp_path_factory, pause, dies):
    def create(folder, name, data):
        nonlocal pause
        pause -= 1
        if pause == -1:  # The first attempt has passed its check, and another overtakes it.
            if dies:
                raise KeyboardInterrupt
            publish(replace(result, attempt=2), "second")
            seen.append(publishers(result))
        return real(folder, name, data)

    result, seen = Result.of(Workspace.open(tmp_path_factory.mktemp("w")), "pretrain"), []
    real = Workspace.create
    with mock.patch.object(Workspace, "create", create), suppress(KeyboardInterrupt):
        publish(replace(result, attempt=1), "first")
    if not result.complete:
        publish(replace(result, attempt=2), "second")
    assert len(publishers(result)) == 1 and seen in ([], [publishers(result)])
    assert result.folder.children() == ["model", "result.json"]
