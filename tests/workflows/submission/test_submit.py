import shlex

import pytest

import cingulum
from cingulum.records.shipped import shipped
from cingulum.workflows.job_file import load_job
from cingulum.workflows.submission import submit as submitting
from support.job_server import TOKEN
from support.registry import ADNI_IDS


def driver_job(server, job_id):
    """Load the job as the driver would."""
    words = shlex.split(server.jobs[job_id]["entrypoint"])
    assert words[:5] == ["exec", "python", "-m", "cingulum", "run"]
    return load_job(words[5])


def test_the_driver_gets_includes_overrides_and_the_owner_but_no_secret(desk, server, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "laptop-secret")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1/laptop-endpoint")
    desk.add("clinic", "open", [f"person{i}" for i in range(10)])
    piece = desk.write("piece.yaml", "pretrain: {learning_rate: 1e-7, steps: 5}")
    job = desk.write("it's $(mine).yaml", "include: [piece.yaml]\ncohorts: [clinic]\nseed: 7")
    sent = desk.json("submit", job, "pretrain.steps=9", "use.project=007", "resources.workers=2")
    piece.unlink()

    theirs, record = driver_job(server, sent["id"]), server.jobs[sent["id"]]
    assert (theirs.pretrain.learning_rate, theirs.pretrain.steps, theirs.seed) == (1e-7, 9, 7)
    assert (theirs.name, theirs.use.project, theirs.use.compute) == (job.stem, "007", "cluster")
    assert record["runtime_env"]["env_vars"]["CINGULUM_USER"] == "ana"
    [listed] = desk.json("jobs", "list")
    assert [listed[key] for key in ("owner", "project")] == ["ana", "007"]
    assert listed["resources"] == "2 CPU worker(s)"
    for private in ("laptop-secret", "laptop-endpoint", TOKEN, "person3", "learning_rate"):
        assert private.encode() not in server.received
    assert not desk.workspace.files("scratch")


@pytest.mark.parametrize("name", [path.stem for path in sorted(shipped("jobs").glob("*.yaml"))])
def test_every_shipped_job_study_and_search_arrives_unchanged(desk, server, monkeypatch, name):
    monkeypatch.setattr(submitting, "_checked", lambda *_: ("cingulum-0", {}))
    sent = cingulum.submit(name)
    assert driver_job(server, sent.id) == load_job(name, ["resources.address=auto"])


def test_the_cluster_is_asked_about_the_largest_trial_and_row(desk, server, monkeypatch):
    monkeypatch.setattr(submitting, "_checked", lambda *_: ("cingulum-0", {}))
    search = cingulum.submit("demo-search", ["search.workers=5", "search.at_once=3"])
    assert search.resources == "3 runs at once, each on 5 CPU worker(s)"
    assert rb"\"workers\":5" in server.received
    server.jobs.clear()
    cingulum.submit("demo-study", ["study.ablations.Wide={seed: 1, resources: {workers: 7}}"])
    assert rb"\"workers\":7" in server.received


def test_the_same_job_runs_once_and_continues_after_it_ends(desk, server, job, monkeypatch):
    first = desk.run("submit", job).stdout.strip()
    monkeypatch.setenv("CINGULUM_USER", "ben")
    again = desk.run("submit", job, "resources.workers=4", "name=other")
    assert again.stdout.strip() == first and "ana already submitted" in again.stderr
    assert list(server.jobs) == [first]
    assert cingulum.submit(job, ["seed=1"]).new

    assert "is ana's" in desk.fails("jobs", "stop", first)
    assert "is stopped" in desk.run("jobs", "stop", first, "--any-owner").stdout
    assert cingulum.submit(job).id == first.removesuffix("1") + "2"
    desk.add("clinic", "open", list("abcdefghijkl"))
    assert cingulum.submit(job).new, "a new version of the cohort makes another job"


def test_of_two_who_submit_at_once_one_is_pointed_to_the_other(server, job):
    rival = []

    def overtake():
        server.before_submit = lambda: None
        rival.append(cingulum.submit(job))

    server.before_submit = overtake
    late = cingulum.submit(job)
    assert (rival[0].new, late.new, late.id) == (True, False, rival[0].id)


def test_a_job_that_fails_its_checks_never_reaches_the_cluster(desk, server, job):
    assert "unknown setting" in desk.fails("submit", job, "sead=1")
    assert "No cohort has a column" in desk.fails("submit", job, "tasks.nothing={}")
    assert "credentials" in desk.fails("submit", job, "--workspace", "s3://key:secret@bucket/w")
    desk.add("clinic", "adni", ADNI_IDS)
    desk.grant("adni")
    assert "compute on cluster" in desk.fails("submit", job)
    assert not server.received


def test_a_licensed_place_pins_the_job_and_can_keep_data_off_the_laptop(desk, server, monkeypatch):
    desk.add("clinic", "adni", ADNI_IDS)
    desk.grant("adni", "--compute", "Uni-HPC")
    job = desk.write("job.yaml", "cohorts: [clinic]\nuse: {project: memory, compute: UNI-hpc}")
    for table in (desk.folder / "workspace").glob("cohorts/*/*/visits.parquet"):
        table.unlink()  # so that reading it would fail

    sent = cingulum.submit(job, ["resources.labels={cingulum/compute: other, zone: a}"])
    labels = {"cingulum/compute": "uni-hpc", "zone": "a"}
    assert driver_job(server, sent.id).resources.labels == labels
    assert server.jobs[sent.id]["entrypoint_label_selector"] == labels
    assert 'RAY_OVERRIDE_LABELS=\'{"cingulum/compute": "uni-hpc"}\'' in desk.fails("run", job)
    monkeypatch.setenv("RAY_OVERRIDE_LABELS", "cingulum/compute=uni-hpc")
    assert "as JSON" in desk.fails("run", job)
    assert "cannot name a place" in desk.fails("submit", job, "use.compute=uni hpc")
    monkeypatch.setenv("CINGULUM_USER", "ben")
    assert "does not list the user ben" in desk.fails("submit", job)


def test_nodes_that_cannot_run_the_code_are_refused(desk, server, job):
    server.head_says = "Traceback:\nModuleNotFoundError: No module named 'pydantic'"
    assert "head cannot run Cingulum: ModuleNotFoundError" in desk.fails("submit", job)
    server.version = "2.40.0"
    assert "runs Ray 2.40.0" in desk.fails("submit", job)
    assert not server.jobs


def test_the_token_is_found_where_ray_finds_it_and_is_never_shown(desk, server, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "wrong-one")
    message = desk.fails("jobs", "list")
    assert "refuses your token" in message and "wrong-one" not in message
    monkeypatch.setenv("RAY_AUTH_TOKEN", "two\nlines")
    assert "one line of plain text" in desk.fails("jobs", "list")
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    assert "needs a token" in desk.fails("jobs", "list")

    desk.write(".netrc", "machine 127.0.0.1 login ana password other")
    (desk.folder / ".ray").mkdir()
    desk.write(".ray/auth_token", f"\ufeff{TOKEN}\r\n")
    assert desk.json("jobs", "list") == []
    server.token = None
    assert "without token authentication" in desk.fails("jobs", "list")
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    assert desk.json("jobs", "list") == []


def test_the_address_that_is_given_is_the_one_that_is_used(desk, server, monkeypatch):
    monkeypatch.delenv("RAY_API_SERVER_ADDRESS")
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    host = server.address.removeprefix("http://")
    for address in (host, f"{server.address}/", f"{server.address}/#/overview"):
        assert desk.json("jobs", "list", "--address", address) == []
    assert "Name the cluster" in desk.fails("jobs", "list")
    assert "not a job server" in desk.fails("jobs", "list", "--address", f"ray://{host}")
    message = desk.fails("jobs", "list", "--address", f"http://ana:hunter2@{host}")
    assert "must not hold credentials" in message and "hunter2" not in message
    assert "cingulum submit" in desk.fails("run", "demo", "--address", server.address)
    server.shutdown()
    server.server_close()
    assert "does not answer" in desk.fails("jobs", "list", "--address", host)
