import pytest

import cingulum
from cingulum.distributed.jobs import JobsClient
from cingulum.records.errors import TrainingError
from cingulum.workflows.submission import follow


@pytest.fixture
def sent(server, job):
    return cingulum.submit(job).id


def shown():
    [job] = cingulum.list_jobs()
    return job.state, job.note


def test_the_list_says_how_far_a_job_is_or_why_it_waits(desk, server, sent):
    server.jobs["theirs"] = server.jobs[sent] | {"metadata": None}
    server.logs[sent] = "Preprocessing 9/9\nPretraining 30/100\n"
    assert shown() == ("running", "Pretraining 30/100")

    pending = {"required_resources": {"CPU": 1.0, "memory": 1e9}}
    server.state["tasks", "PENDING_NODE_ASSIGNMENT"] = [pending] * 5
    assert shown() == (
        "waiting",
        "Waiting for 1 CPU(s): other jobs hold them, or nodes are starting.",
    )
    server.state["tasks", "RUNNING"] = [pending]
    assert shown()[0] == "running"

    server.logs[sent] += "Waiting for another job to finish pretraining.\n"
    assert shown() == ("waiting", "Waiting for another job to finish pretraining.")
    server.jobs[sent]["status"] = "PENDING"
    assert "waiting  Waiting for a node" in desk.run("jobs", "list").stdout
    assert f"Did you mean {sent}?" in desk.fails("jobs", "logs", sent[:-1])


@pytest.mark.parametrize(
    ("ending", "note"),
    [
        ({"driver_exit_code": 1, "message": "logs:\nError: No grant.\nMore.\n"}, "No grant."),
        ({"driver_exit_code": 1, "message": "Traceback:\nKeyError: 1\n"}, "KeyError: 1"),
        ({"driver_exit_code": -9}, "Submitting it again continues it."),
        ({"error_type": "JOB_SUPERVISOR_ACTOR_START_TIMEOUT"}, "came up in time. Submit it again."),
    ],
)
def test_a_failure_is_explained_and_fails_the_follower(server, sent, ending, note):
    server.jobs[sent] |= {"status": "FAILED", **ending}
    assert shown()[0] == "failed" and shown()[1].endswith(note)
    with pytest.raises(TrainingError, match=note):
        list(cingulum.job_logs(sent, follow=True))


def test_a_cut_connection_repeats_and_loses_nothing(server, sent, monkeypatch):
    server.logs[sent] = "one\ntwo\nthree\nfour\n"
    streams = [["one\n", "tw"], ["on"], ["one\nt", "wo\nthree\n"]]

    def stream(client, job):
        yield from streams.pop(0)
        if not streams:
            server.jobs[sent]["status"] = "SUCCEEDED"

    monkeypatch.setattr(JobsClient, "follow", stream)
    monkeypatch.setattr(follow.time, "sleep", lambda seconds: None)
    assert "".join(cingulum.job_logs(sent, follow=True)) == server.logs[sent]
