"""Scrapes a cluster with a real Prometheus, and tries every query of `dashboards/` on it."""

import json
import math
import re
import socket
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import yaml

DASHBOARDS = Path(__file__).parents[2] / "dashboards"
_SCRAPE_SECONDS = 2
_SETTLE_SECONDS = 30  # for the last counts to pass from workers to their node, and to Prometheus
_NEEDS_GPU = re.compile(r"ray_node_g(pus|ram)_")
_THRESHOLD = re.compile(r"[<>] [\d.]+\s*$")
_OUR_LABELS = {"project", "run", "experiment", "stage", "term", "device", "outcome"}
_RAYS_LABELS = {"Component", "NodeAddress", "SessionName", "Version", "WorkerId", "otel_scope_name"}


def dashboard_queries(span: str) -> dict[str, str]:
    """Return the queries by title, as Grafana sends them for all runs over the last `span`."""
    board = json.loads((DASHBOARDS / "grafana.json").read_text())
    queries = {panel["title"]: panel["targets"][0]["expr"] for panel in board["panels"]}
    for variable in board["templating"]["list"]:
        if match := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
            queries[f"Choice of {match[2]}"] = f"count by ({match[2]}) ({match[1]})"
    return {
        title: re.sub(r"\$(project|run)", ".*", query).replace("$__range", span)
        for title, query in queries.items()
    }


def alert_queries() -> dict[str, str]:
    (group,) = yaml.safe_load((DASHBOARDS / "alerts.yml").read_text())["groups"]
    return {rule["alert"]: rule["expr"] for rule in group["rules"]}


def write_configuration(folder: Path, ray_folder: Path, token: str) -> Path:
    """Write the shipped configuration with this cluster's paths, and with quicker scrapes."""
    configuration = yaml.safe_load((DASHBOARDS / "prometheus.yml").read_text())
    configuration["global"] = dict.fromkeys(configuration["global"], f"{_SCRAPE_SECONDS}s")
    configuration["rule_files"] = [str(DASHBOARDS / name) for name in configuration["rule_files"]]
    (job,) = configuration["scrape_configs"]
    (discovery,) = job["file_sd_configs"]
    discovery["files"] = [str(ray_folder / Path(name).name) for name in discovery["files"]]
    discovery["refresh_interval"] = f"{_SCRAPE_SECONDS}s"
    job["authorization"]["credentials_file"] = str(folder / "token")
    (folder / "token").touch(0o600)
    (folder / "token").write_text(token)
    (path := folder / "prometheus.yml").write_text(yaml.safe_dump(configuration))
    return path


class Watch:
    """Runs Prometheus for the length of a `with` block.

    `ray_folder` is the head's temporary folder, and `prefix` is a command that enters its network
    namespace and then becomes the rest of its command line, as `nsenter` does.
    """

    def __init__(
        self, ray_folder: Path, folder: Path, token: str, prefix: Sequence[str] = ()
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._prefix = folder, list(prefix)
        self._configuration = write_configuration(folder, Path(ray_folder), token)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._address = f"127.0.0.1:{free.getsockname()[1]}"

    def __enter__(self) -> Self:
        options = [
            f"--config.file={self._configuration}",
            f"--storage.tsdb.path={self._folder / 'data'}",
            f"--web.listen-address={self._address}",
        ]
        self._start = time.time()
        with (self._folder / "log").open("w") as log:
            self._server = subprocess.Popen([*self._prefix, "prometheus", *options], stderr=log)
        return self

    def __exit__(self, *_: object) -> None:
        self._server.kill()
        self._server.wait()

    def check(self, restarts: int) -> list[str]:
        """Print what was checked, and return the problems. There were at least `restarts`."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        while self.total("Restarts") < restarts and time.monotonic() < deadline:
            time.sleep(_SCRAPE_SECONDS)
        problems, unfed = [], []
        # Without its threshold, an alert has a value whether or not it fires.
        alerts = {name: _THRESHOLD.sub("", query) for name, query in alert_queries().items()}
        queries = dashboard_queries(self._span) | alerts
        for title, query in queries.items():
            self.series(query)
            if _NEEDS_GPU.search(query):
                unfed.append(title)
            elif not any(map(math.isfinite, self.values(_on_cpus(query)))):
                problems.append(f"The query of {title!r} gives no data.")
        if (counted := self.total("Restarts")) < restarts:
            problems.append(f"The dashboard counts {counted:g} restarts, not {restarts} or more.")
        if self.values("resets(ray_cingulum_worker_seconds_total[1d]) > 0"):
            problems.append("A worker's counter fell, so its hours would be miscounted.")
        found = {name for s in self.series('{__name__=~"ray_cingulum_.*"}') for name in s["metric"]}
        if foreign := found - _OUR_LABELS - _RAYS_LABELS - {"__name__", "instance", "job"}:
            problems.append(f"Unexpected labels: {', '.join(sorted(foreign))}.")
        print(
            f"Prometheus ran {len(queries)} queries, with {len(problems)} problem(s). It counts "
            f"{counted:g} restart(s) and {self.total('GPU hours by project'):.3f} worker hours. "
            f"Checked for syntax only, as they need a GPU: {', '.join(unfed)}."
        )
        return problems

    def total(self, title: str) -> float:
        """Add up what a panel shows now, with CPU workers standing in for those on GPUs."""
        query = _on_cpus(dashboard_queries(self._span)[title])
        return sum(float(series["value"][1]) for series in self._ask("instant", query))

    def values(self, query: str) -> list[float]:
        return [float(value) for series in self.series(query) for _, value in series["values"]]

    def series(self, query: str) -> list[dict[str, Any]]:
        """Run a query over all the time watched."""
        span = [f"--start={self._start}", f"--end={time.time()}", f"--step={_SCRAPE_SECONDS}s"]
        return self._ask("range", query, *span)

    @property
    def _span(self) -> str:
        return f"{math.ceil(time.time() - self._start) + 60}s"

    def _ask(self, kind: str, query: str, *options: str) -> list[dict[str, Any]]:
        command = ["promtool", "query", kind, "-o", "json", *options, f"http://{self._address}"]
        done = subprocess.run([*self._prefix, *command, query], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"Prometheus cannot answer {query}: {done.stderr}")
        return json.loads(done.stdout)


def _on_cpus(query: str) -> str:
    return query.replace('device="gpu"', 'device="cpu"')
