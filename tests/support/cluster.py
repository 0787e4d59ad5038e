"""A real Ray cluster in a network namespace, whose autoscaler starts nodes on this machine."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support.namespace import namespace

ADDRESS = "http://127.0.0.1:8265"
TOKEN = "test-token-5c1e9b"
BIN = Path(sys.executable).parent
_HEAD_ID = "f" * 51 + "00000"  # which Ray's provider for tests expects
_COMMANDS = ("setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
_GET = """import sys, urllib.request as web
request = web.Request(sys.argv[1], headers={"Authorization": f"Bearer {sys.argv[2]}"})
print(web.urlopen(request).read().decode())"""
_EVERYWHERE = {
    "RAY_AUTH_TOKEN": TOKEN,
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
    "PATH": f"{BIN}:{os.environ['PATH']}",
}


class LocalCluster:
    def __init__(self, inside):
        self.inside = inside

    def start(self, *words, **variables):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return self.inside.start(words, _EVERYWHERE | variables, **pipes)

    def run(self, *words, status=0, **variables):
        """Run a command beside the cluster, and return its standard output and error."""
        process = self.start(*words, **{"RAY_API_SERVER_ADDRESS": ADDRESS} | variables)
        output, messages = process.communicate(timeout=300)
        assert process.returncode == status, output + messages
        assert "Traceback" not in messages
        return output, messages

    def get(self, path):
        """Ask the dashboard directly."""
        output, _ = self.start("python", "-S", "-c", _GET, ADDRESS + path, TOKEN).communicate()
        return json.loads(output) if output else None

    def wait_for(self, condition, seconds=400):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(1)
        return found


@contextmanager
def autoscaling_cluster(folder, node_types, head_labels):
    """Yield a cluster that is only a head, without CPUs."""
    config = {
        "cluster_name": "test",
        "max_workers": sum(kind["max_workers"] for kind in node_types.values()),
        "idle_timeout_minutes": 30,
        "provider": {
            "type": "external",
            "module": "support.node_provider.Provider",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{part}_commands": [] for part in _COMMANDS},
        "head_node_type": "ray.head.default",
        "available_node_types": {
            name: {"node_config": {}, "min_workers": 0} | kind
            for name, kind in {
                "ray.head.default": {"resources": {"CPU": 0}, "max_workers": 0},
                **node_types,
            }.items()
        },
    }
    with (
        tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp") as short,
        namespace(folder) as inside,
    ):
        # With this file in its home, Ray also leaves the cloud metadata addresses alone.
        (limits := folder / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
        cluster = LocalCluster(inside)
        head = cluster.start(
            *("ray", "start", "--head", "--num-cpus=0", "--object-store-memory=200000000"),
            *(f"--autoscaling-config={limits}", f"--labels={head_labels}"),
            PYTHONPATH=str(Path(__file__).parents[1]),
            RAY_TMPDIR=short,
            RAY_FAKE_CLUSTER="1",
            RAY_enable_autoscaler_v2="1",
            RAY_CLOUD_INSTANCE_ID=_HEAD_ID,
            RAY_OVERRIDE_NODE_ID_FOR_TESTING=_HEAD_ID,
            AUTOSCALER_UPDATE_INTERVAL_S="1",
            RAY_worker_niceness="0",
        )
        assert head.wait(timeout=300) == 0, head.communicate()
        cluster.wait_for(lambda: cluster.get("/api/version"))
        yield cluster
