"""Ray's real job server and autoscaler, through the command line."""

import json

import pytest

import cingulum
from support.cluster import ADDRESS, autoscaling_cluster

pytestmark = pytest.mark.ray
JOB = """\
include: [models/cpu]
cohorts: [made]
synthetic: {made: {subjects: 6, voxel_mm: 8, sites: 1}}
preprocess: {voxel_mm: 8}
use: {project: memory, compute: eu}
until: preprocess
"""
SMALL = {"CPU": 1, "memory": 4_000_000_000, "object_store_memory": 200_000_000}
NODES = {
    place: {"resources": SMALL, "labels": {"cingulum/compute": place}, "max_workers": 1}
    for place in ("us", "eu")
}


def test_a_job_starts_a_node_at_its_place_and_runs_there_as_its_owner(tmp_path):
    job, workspace, laptop = tmp_path / "job.yaml", tmp_path / "workspace", tmp_path / "laptop"
    job.write_text(JOB)
    laptop.mkdir()
    # The driver must run on the head: of the nodes on one machine, Ray joins it to that one.
    with autoscaling_cluster(tmp_path / "namespace", NODES, "cingulum/compute=eu") as cluster:
        _, refusal = cluster.run("cingulum", "jobs", "list", status=1, RAY_AUTH_TOKEN="wrong")
        assert "refuses your token" in refusal
        _, refusal = cluster.run("cingulum", "jobs", "list", status=1, RAY_AUTH_MODE="disabled")
        assert "needs a token" in refusal

        own_disk = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && "$@"', laptop)
        submit = ("cingulum", "submit", job, "--workspace")
        _, refusal = cluster.run(*own_disk, *submit, laptop, "use.compute=local", status=1)
        assert f"does not see the workspace {laptop}" in refusal

        job_id = cluster.run(*submit, workspace, CINGULUM_USER="ana")[0].strip()
        log, _ = cluster.run("cingulum", "jobs", "logs", job_id, "--follow", "--address", ADDRESS)
        assert log.count(f"Report: {workspace}") == 1
        [listed] = json.loads(cluster.run("cingulum", "jobs", "list", "--json")[0])
        assert (listed["owner"], listed["state"]) == ("ana", "succeeded")

        nodes, tasks = (
            cluster.get(f"/api/v0/{kind}?detail=1&limit=1000")["data"]["result"]["result"]
            for kind in ("nodes", "tasks")
        )
        places = {node["node_id"]: node["labels"]["cingulum/compute"] for node in nodes}
        assert {places[t["node_id"]] for t in tasks if "MapBatches" in t["name"]} == {"eu"}

        flawed = cluster.run(
            *submit, workspace, "until=evaluate", "tasks={height: {}}", CINGULUM_USER="ana"
        )[0].strip()
        _, reason = cluster.run("cingulum", "jobs", "logs", flawed, "--follow", status=1)
        assert "height" in reason, cluster.get(f"/api/jobs/{flawed}")
        assert {kind for kind, _, _ in cluster.inside.connections()} == {"local"}

    permits = [e for e in cingulum.audit_log(workspace=workspace) if e.event == "permitted"]
    assert {(e.user, e.details["compute"]) for e in permits} == {("ana", "eu")}
