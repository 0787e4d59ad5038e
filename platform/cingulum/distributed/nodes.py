"""Asks a connected Ray about its nodes, the autoscaler's, and what each of them can read."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ray
import yaml
from ray._private.state import available_resources_per_node
from ray.exceptions import RayError

from cingulum.distributed.capacity import NODE_ID, Capacity, Nodes, selects
from cingulum.distributed.reach import look, refuse_unequal
from cingulum.records.errors import InputError
from cingulum.store.workspace import Workspace

_PATIENCE_SECONDS = 300
_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def running_nodes(labels: dict[str, str]) -> list[Nodes]:
    """Return the live nodes that a label selector allows."""
    return [
        Nodes(node["NodeManagerAddress"], node["Resources"], node["Labels"])
        for node in ray.nodes()
        if node["Alive"] and selects(labels, node["Labels"])
    ]


def own_node() -> Nodes:
    return running_nodes({NODE_ID: ray.get_runtime_context().get_node_id()})[0]


def has_free_cpu(labels: dict[str, str]) -> bool:
    free = available_resources_per_node()
    return any(free.get(n.labels[NODE_ID], {}).get("CPU", 0) >= 1 for n in running_nodes(labels))


def survey() -> Capacity:
    """Return the nodes that run, and those that the autoscaler may start."""
    if own_node().head:
        config = autoscaling_config()
    else:
        [config] = _on_each([n for n in running_nodes({}) if n.head], autoscaling_config).values()
    return Capacity.of(running_nodes({}), config)


def refuse_unreachable(workspace: Workspace, probe: str, labels: dict[str, str]) -> None:
    """Have every running node that `labels` allow follow a `reach.probe`."""
    uri = workspace.uri  # A workspace that was sent whole would wait out a wrong address.
    refuse_unequal(_on_each(running_nodes(labels), lambda: look(Workspace(uri), probe)))


def autoscaling_config() -> dict[str, Any]:
    """Run on the head: read the autoscaler's own limits, which Ray does not publish."""
    if name := os.environ.get("RAY_CLUSTER_NAME"):  # KubeRay sets it.
        return _kuberay_config(name)
    launcher = Path("~/ray_bootstrap_config.yaml").expanduser()
    return yaml.safe_load(launcher.read_bytes()) if launcher.exists() else {}


def _kuberay_config(name: str) -> dict[str, Any]:
    import requests
    from ray.autoscaler._private.kuberay import autoscaling_config, node_provider

    if not _NAMESPACE.exists():  # The autoscaler could not work without it.
        return {}
    try:
        api = node_provider.KubernetesHttpApiClient(_NAMESPACE.read_text())
        cluster = api.get(f"rayclusters/{name}")
    except requests.HTTPError as error:
        if error.response is not None and error.response.status_code == 403:
            return {}  # KubeRay lets only an autoscaling head read its RayCluster.
        raise
    return autoscaling_config._derive_autoscaling_config_from_ray_cr(cluster)


def _on_each(nodes: Sequence[Nodes], function: Callable[[], Any]) -> dict[str, Any]:
    """Call a function on busy nodes too, and key its results by node. Lost nodes are left out."""
    call = ray.remote(num_cpus=0)(lambda: function())
    ids = {node.labels[NODE_ID]: f"{node.name} ({node.labels[NODE_ID][:8]})" for node in nodes}
    pending = {node: call.options(label_selector={NODE_ID: node}).remote() for node in ids}
    results, deadline = {}, time.monotonic() + _PATIENCE_SECONDS
    while pending:
        ready, _ = ray.wait(list(pending.values()), num_returns=len(pending), timeout=2)
        alive = {node.labels[NODE_ID] for node in running_nodes({})}
        for node, task in list(pending.items()):
            if node not in alive:
                ray.cancel(pending.pop(node))
            elif task in ready:
                results[ids[node]] = _result(pending.pop(node), ids[node])
            elif time.monotonic() > deadline:
                raise InputError(
                    f"The node {ids[node]} gave no answer in {_PATIENCE_SECONDS} s. "
                    "Check its mounts, and its way to S3."
                )
    return results


def _result(task: Any, node: str) -> Any:
    try:
        return ray.get(task)
    except RayError as error:
        raise InputError(
            f"The node {node} cannot run Cingulum: {str(error).strip().splitlines()[-1]}. "
            "Give all nodes the same Python environment."
        ) from error
