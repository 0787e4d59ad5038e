"""`cingulum demo`, `check` and `run`."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Annotated

import typer

from cingulum.cli.options import JsonOption, WorkspaceOption

JobArgument = Annotated[str, typer.Argument(help="A job file, or a shipped job's name.")]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Settings to change.")
]
_PLACES = (
    "quality",
    "search",
    "best_settings",
    "optuna",
    "encoders",
    "model",
    "predictions",
    "report",
)


def demo(
    overrides: Overrides = None, workspace: WorkspaceOption = None, as_json: JsonOption = False
) -> None:
    """Run the whole job on a synthetic cohort."""
    from cingulum.records.shipped import shipped

    run(str(shipped("jobs/demo.yaml")), overrides, workspace, None, as_json)


def run(
    job: JobArgument,
    overrides: Overrides = None,
    workspace: WorkspaceOption = None,
    address: Annotated[str | None, typer.Option(help="A Ray cluster to run on.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Run a job, or continue it where it stopped."""
    from cingulum.workflows.run import run as run_job

    where = [f"resources.address={json.dumps(address)}"] if address else []
    with redirect_stdout(sys.stderr):  # Ray prints its news of dead workers there.
        result = run_job(job, [*(overrides or ()), *where], workspace=workspace)
    if as_json:
        print(json.dumps(asdict(result), indent=1))
        return
    origin = " of synthetic data" if result.synthetic else ""
    for task, test_sets in result.metrics.items():
        for test_set, scores in test_sets.items():
            name, estimate = next(iter(scores["metrics"].items()))
            print(
                f"{task}, {scores['people']} people in {test_set}{origin}: {name} {_text(estimate)}"
            )
    for name in _PLACES:
        if path := getattr(result, name):
            print(f"{name.capitalize().replace('_', ' ')}: {path}")


def check(
    job: JobArgument,
    overrides: Overrides = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Try everything that can fail early: settings, storage, licences, leakage and labels."""
    from cingulum.workflows.check import check as check_job

    checked = asdict(check_job(job, overrides or (), workspace=workspace))
    if as_json:
        print(json.dumps(checked, indent=1))
        return
    print(f"The job {checked.pop('job')} passes its checks.")
    notes, runs, estimate = (checked.pop(name) for name in ("notes", "runs", "estimate"))
    for name, value in checked.items():
        parts = [f"{n} {kind}" for kind, n in value.items()] if isinstance(value, dict) else value
        if parts:
            print(f"{name.capitalize()}: {', '.join(parts)}")
    if runs:
        print(f"Runs: {len(runs)}", *_rows(runs), sep="\n  ")
    if estimate:
        print("Estimate, for training to the last step:", *_costs(estimate), sep="\n  ")
    print(*notes, sep="\n", end="\n" * bool(notes))


def _costs(estimate: dict) -> list[str]:
    def about(name: str) -> str:
        return f"{float(f'{estimate[name]:.2g}'):,g}"

    if estimate["hours"] is None:
        time = (
            f"{about('operations')} operations. To learn the hours on your GPU, first run the job "
            "with `pretrain.steps=30 finetune.steps=30 search=null study=null`."
        )
    else:
        source = "as measured in this workspace" if estimate["measured_here"] else "typical"
        time = (
            f"{about('hours')} hours, or {about('device_hours')} {estimate['device']} hours "
            f"(speed {source}; mostly {estimate['limit']})"
        )
    memory = f"At least {about('least_memory_gb')} GB of memory for each worker's network"
    return [time, memory, f"{about('storage_gb')} GB of stored volumes"]


def _rows(runs: list[dict]) -> list[str]:
    """Return a line for each of a study's rows, with the folds and transfers that it runs on."""
    rows: dict[str, list[dict]] = {}
    for one in runs:
        rows.setdefault(f"{one['variant']} ({one['kind']})", []).append(one)
    lines = []
    for label, own in rows.items():
        folds = [str(one["fold"]) for one in own if one["fold"] is not None]
        transfers = [one["protocol"] for one in own if one["fold"] is None]
        word = "folds" if len(folds) > 1 else "fold"
        lines.append("; ".join([f"{label}: {word} {', '.join(folds)}", *transfers]))
    return lines


def _text(estimate: dict) -> str:
    if estimate["value"] is None:
        return f"undefined ({estimate['reason']})"
    if estimate["low"] is None:
        return f"{estimate['value']:.3f}"
    return f"{estimate['value']:.3f} (95% interval {estimate['low']:.3f} to {estimate['high']:.3f})"
