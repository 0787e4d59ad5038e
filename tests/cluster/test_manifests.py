"""The manifests and images. Ray's code checks them in a process of its own, and starts nothing."""

import json
import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from cingulum.distributed.capacity import Capacity, Nodes
from cingulum.distributed.parcel import requirements
from cingulum.distributed.settings import COMPUTE_LABEL, Resources
from cingulum.workflows.job_file import load_job

ROOT = Path(__file__).parents[2]
NAMES = ("launcher/aws", "launcher/gcp", "kuberay/raycluster", "kuberay/rayjob")
# What `autoscaling_config` finds on a head, with a stand-in for Kubernetes' API server.
AS_RAY_SEES_THEM = """
import json, os, sys
from pathlib import Path
from unittest import mock
from ray.autoscaler._private import util
from ray.autoscaler._private.kuberay import node_provider
from cingulum.distributed import nodes

os.environ["HOME"] = home = sys.argv[1]
nodes._NAMESPACE = Path(home, "namespace")
nodes._NAMESPACE.write_text("imaging")
api = node_provider.KubernetesHttpApiClient = mock.Mock()
for document in json.load(sys.stdin):
    if "spec" in document:
        os.environ["RAY_CLUSTER_NAME"] = "cingulum"
        document["metadata"]["namespace"] = "imaging"
        api.return_value.get = {"rayclusters/cingulum": document}.get
    else:
        util.validate_config(document := util.prepare_config(document))
        Path(home, "ray_bootstrap_config.yaml").write_text(json.dumps(document))
    print(json.dumps(nodes.autoscaling_config()))
"""
# The fields that we use, as KubeRay's API reference spells them.
KUBERAY = {
    "job": "entrypoint runtimeEnvYAML backoffLimit shutdownAfterJobFinishes "
    "ttlSecondsAfterFinished rayClusterSpec",
    "cluster": "rayVersion authOptions enableInTreeAutoscaling autoscalerOptions headGroupSpec "
    "workerGroupSpecs",
    "autoscaler": "version idleTimeoutSeconds",
    "head": "labels rayStartParams template",
    "workers": "groupName minReplicas maxReplicas labels rayStartParams template",
}


def read(name):
    return list(yaml.safe_load_all((ROOT / f"cluster/{name}.yaml").read_text()))[-1]


def as_cluster(document):
    spec = document.get("spec", {}).get("rayClusterSpec")
    return document | {"spec": spec} if spec else document


@pytest.fixture(scope="module")
def as_ray_sees_them(tmp_path_factory):
    documents = json.dumps([as_cluster(read(name)) for name in NAMES])
    command = [sys.executable, "-c", AS_RAY_SEES_THEM, tmp_path_factory.mktemp("home")]
    done = subprocess.run(command, input=documents, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return dict(zip(NAMES, map(json.loads, done.stdout.splitlines()), strict=True))


@pytest.mark.parametrize(("name", "gpus"), [(name, 8 if "job" in name else 16) for name in NAMES])
def test_rays_schema_accepts_it_and_it_scales_spot_gpus_from_zero(as_ray_sees_them, name, gpus):
    config = as_ray_sees_them[name]
    kinds = config["available_node_types"]
    head = kinds[config["head_node_type"]]
    assert head["resources"]["CPU"] == 0
    assert not any(kind.get("min_workers") for kind in kinds.values())
    assert {kind["labels"][COMPUTE_LABEL] for kind in kinds.values()} == {"my-cluster"}
    assert "pip install" not in json.dumps(config)

    capacity = Capacity.of([Nodes("head", {"node:__internal_head__": 1}, head["labels"])], config)
    spot = {"ray.io/market-type": "spot"}
    assert capacity.room(Resources(gpu=True, labels=spot)) == gpus
    assert capacity.fit(Resources(workers=gpus)).gpu
    assert capacity.for_driver({COMPUTE_LABEL: "my-cluster"}) == {}


@pytest.mark.parametrize("name", NAMES[:2])
def test_a_launched_cluster_needs_a_token_and_hears_of_preemption(name):
    config = read(name)
    assert config["auth_mode"] == "token"
    assert "--dashboard-host" not in json.dumps(config)
    assert f"drain-node {config['provider']['type']}" in config["worker_start_ray_commands"][-1]


@pytest.mark.parametrize("name", NAMES[2:])
def test_kuberay_knows_every_field(name):
    spec = as_cluster(read(name))["spec"]
    parts = [("cluster", spec), ("autoscaler", spec["autoscalerOptions"])]
    parts += [("head", spec["headGroupSpec"]), *(("workers", g) for g in spec["workerGroupSpecs"])]
    parts += [("job", read(name)["spec"])] * name.endswith("job")
    for kind, part in parts:
        assert set(part) == set(KUBERAY[kind].split())
        texts = part.get("labels", {}) | part.get("rayStartParams", {})
        assert all(isinstance(value, str) for value in texts.values())
    assert spec["authOptions"] == {"mode": "token"}
    assert spec["rayVersion"] in next(r for r in requirements() if r.name == "ray").specifier


def test_the_rayjobs_overrides_are_settings():
    words = shlex.split(read("kuberay/rayjob")["spec"]["entrypoint"])
    job = load_job("ixi-age", [word for word in words if "=" in word])
    assert (job.resources.min_workers, job.resources.workers) == (1, 8)


def test_images_name_no_registry_and_this_version(files):
    text = "\n".join(path.read_text() for path in files.rglob("*") if path.is_file())
    images = re.findall(r"^\s*(?:FROM|From:|image:)(?: &\w+)? ([^*\s]+)", text, re.MULTILINE)
    assert len(images) == 6
    assert set(images) == {"python:3.11-slim", f"cingulum:{version('cingulum')}"}


def test_both_images_get_the_same_files_and_the_package_builds_from_them(files, tmp_path):
    copies = re.findall(r"^COPY (.*) \S+$", (files / "Dockerfile").read_text(), re.MULTILINE)
    docker = {name for line in copies for name in line.split()}
    definition = (files / "slurm/cingulum.def").read_text().partition("%post")[0]
    pairs = re.findall(r"(\S+) /src/(\S+)", definition)
    assert {source for source, _ in pairs} == {target for _, target in pairs} == docker

    subprocess.run(["cp", "--recursive", "--parents", *docker, tmp_path], cwd=ROOT, check=True)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=tmp_path)
    assert list(tmp_path.glob("dist/cingulum-*.whl"))
