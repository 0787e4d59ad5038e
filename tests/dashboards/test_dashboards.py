"""The shipped queries on invented series, by Prometheus's own engine. The drill has real ones."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from benchmarks.drill.monitoring import alert_queries, dashboard_queries, write_configuration

from cingulum.distributed.telemetry import COUNTERS, GAUGES

ALERT_TESTS = Path(__file__).with_name("alerts_test.yml")


def promtool(*arguments):
    if not shutil.which("promtool"):
        pytest.skip("needs Prometheus's promtool")
    done = subprocess.run(["promtool", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def shows(folder, panel, series, expected, label="run"):
    """Assert what a panel shows at minute 120, with a time range of one hour."""
    case = {
        "expr": f"round({dashboard_queries('1h')[panel]}, 0.01)",
        "eval_time": "120m",
        "exp_samples": [{"labels": f'{{{label}="{k}"}}', "value": v} for k, v in expected.items()],
    }
    inputs = [{"series": f"ray_cingulum_{name}", "values": v} for name, v in series.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [case]}
    (folder / "test.yml").write_text(yaml.safe_dump({"tests": [test]}))
    promtool("test", "rules", folder / "test.yml")


def test_the_configuration_loads_with_its_alerts(tmp_path):
    promtool("check", "config", write_configuration(tmp_path, tmp_path, "token"))


def test_every_alert_fires_when_it_should_and_only_then():
    tests = yaml.safe_load(ALERT_TESTS.read_text())["tests"]
    fired = {c["alertname"] for t in tests for c in t["alert_rule_test"] if "exp_alerts" in c}
    assert fired == set(alert_queries())
    promtool("test", "rules", ALERT_TESTS)


def test_the_dashboard_shows_exactly_the_metrics_that_runs_export():
    def named(queries):
        return set(re.findall(r"ray_cingulum_(\w+)", " ".join(queries.values())))

    exported = {*GAUGES, *(f"{name}_total" for name in COUNTERS)}
    assert named(dashboard_queries("1h")) == exported > named(alert_queries())


def test_gpu_hours_count_the_range_alone_whatever_became_of_the_workers(tmp_path):
    worker = 'worker_seconds_total{{device="{}", project="{}", WorkerId="{}"}}'.format
    series = {
        worker("gpu", "a", "killed at minute 90"): "0+60x90 stale",
        worker("gpu", "a", "its successor"): "_x106 60+60x14",
        worker("gpu", "b", "all along"): "0+60x120",
        worker("gpu", "b", "ended before the range"): "0+60x30 1800x90",
        worker("gpu", "b", "seen once"): "_x100 1800 stale",
        worker("cpu", "b", "no GPU"): "0+60x120",
    }
    shows(tmp_path, "GPU hours by project", series, {"a": 0.75, "b": 1.5}, "project")


def test_cache_hits_include_a_new_workers_first_reads(tmp_path):
    reads = 'cache_reads_total{{run="{}", outcome="{}"}}'.format
    series = {
        reads("new", "miss"): "_x118 100x2",
        reads("new", "hit"): "_x119 100 300",
        reads("cold", "miss"): "0+10x120",
        reads("warm", "hit"): "0+10x120",
        reads("ended", "hit"): "50x120",
    }
    shows(tmp_path, "Cache hits", series, {"new": 0.75, "cold": 0, "warm": 1})


def test_a_hung_run_shows_no_throughput(tmp_path):
    series = {
        'volumes_per_second{run="hung"}': "40x120",
        'idle_seconds{run="hung"}': "0+60x120",
        'volumes_per_second{run="well"}': "40x120",
        'idle_seconds{run="well"}': "1x120",
    }
    shows(tmp_path, "Volumes per second", series, {"hung": 0, "well": 40})
