"""Drives prediction through the command line, in this process."""

import io

import pandas as pd
from typer.testing import CliRunner

from cingulum.cli.main import app


def command(*words):
    """Return what a command prints. Its `CingulumError` is raised."""
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def predicted(*words):
    return pd.read_csv(io.StringIO(command("predict", *words)), dtype={"subject": str})


def scanned(tiny_run):
    """The cohort's imaged visits, with absolute paths."""
    table = pd.read_csv(tiny_run.table).dropna(subset="mri")
    for column in ("mri", "mask", "pet"):
        table[column] = f"{tiny_run.table.parent}/" + table[column]
    return table


def options(row, *columns):
    """A visit's row as command-line options."""
    columns = columns or ("mri", "mask", "age", "sex", "scanner")
    return [word for column in columns for word in (f"--{column}", row[column])]


def saved(table, folder):
    table.to_csv(folder / "visits.csv", index=False)
    return folder / "visits.csv"
