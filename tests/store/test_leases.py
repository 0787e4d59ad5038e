import threading
import time
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures import wait as wait_for

import pytest

from cingulum.records.background import in_background
from cingulum.records.errors import StorageError
from cingulum.store import leases, retries
from cingulum.store.leases import Leases, holding
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace


@pytest.fixture(autouse=True)
def hasty(monkeypatch):
    monkeypatch.setattr(leases, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(retries, "_LONGEST_PAUSE_SECONDS", 0.01)


def number_of(result):
    with holding(result) as held:
        return held.attempt


def test_racing_jobs_hold_a_result_one_at_a_time(anywhere):
    def work(_):
        with holding(result) as held:
            assert alone.acquire(blocking=False)
            time.sleep(0.03)
            alone.release()
            return held.attempt

    result, alone = Result.of(anywhere, "pretrain"), threading.Lock()
    with ThreadPoolExecutor(5) as pool:
        assert sorted(pool.map(work, range(5))) == [1, 2, 3, 4, 5]


def test_a_live_holder_is_waited_for_aloud_and_its_result_is_reused(tmp_path, capsys):
    result = Result.of(Workspace.open(tmp_path), "pretrain")
    with holding(result):
        waiting = in_background(Leases({"pretrain": result}).wait)
        assert not wait_for([waiting], 1.5).done  # over twice the silence that ends a lease
        result.finish({})
        assert waiting.result(10) is False
    assert capsys.readouterr().err.count("Waiting for pretrain, which another job is running") == 1


@pytest.mark.parametrize("record", [b'{"format": 1, "holder": "gone", "beat": 7}', b"", b"7"])
def test_a_dead_holder_is_followed_whatever_the_clocks_say(tmp_path, monkeypatch, record):
    result = Result.of(Workspace.open(tmp_path), "pretrain")
    result.folder.write("lease/000004", record)
    monkeypatch.setattr(time, "time", lambda: 0.0)
    start = time.monotonic()
    assert number_of(result) == 5
    assert time.monotonic() - start > leases._SILENT_POLLS * leases._POLL_SECONDS


def test_an_outage_longer_than_the_lease_does_not_end_it(proxy, s3_uri):
    result = Result.of(Workspace.open(s3_uri), "pretrain")
    with holding(result):
        waiting = in_background(number_of, result)
        time.sleep(0.2)
        proxy.fault = lambda request: "down"
        time.sleep(1.2)
        proxy.fault = lambda request: None
        assert not wait_for([waiting], 1).done
    assert waiting.result(10) == 2


def test_several_results_are_taken_all_or_none(tmp_path):
    results = {s: Result.of(Workspace.open(tmp_path), s) for s in ("done", "pretrain", "finetune")}
    results["done"].finish({})
    with holding(results["finetune"]), Leases(results).take() as taken:
        assert taken is None
    with Leases(results).take() as taken:
        assert [result.attempt for result in taken.values()] == [0, 1, 2]


def test_a_lease_of_a_newer_format_is_refused(tmp_path):
    result = Result.of(Workspace.open(tmp_path), "pretrain")
    result.folder.write_json("lease/000001", {"format": 2})
    with pytest.raises(StorageError, match="newer Cingulum"):
        number_of(result)
