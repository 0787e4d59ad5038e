"""Results on standard output: tables for people, JSON for scripts."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from cingulum.registry.provenance import Trace
    from cingulum.workflows.licences import GrantRecord


def print_json(value: Any) -> None:
    from pydantic_core import to_json

    typer.echo(to_json(value, indent=1).decode())


def print_table(header: Sequence[str], rows: Iterable[Iterable[Any]], empty: str = "") -> None:
    """Print aligned columns, never cut short, or `empty` if there is no row."""
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    if len(lines) == 1:
        typer.echo(empty)
        return
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def print_results(results: "Iterable[Trace]") -> None:
    rows = (
        (r.stage, "complete" if r.complete else "unfinished", r.cohorts, r.path) for r in results
    )
    print_table(("stage", "state", "cohorts", "path"), rows, "No run or model is affected.")


def print_grants(records: "Iterable[GrantRecord]", empty: str) -> None:
    header = ("grant", "status", "project", "users", "purposes", "expires", "agreement SHA-256")
    rows = (
        (r.id, r.status, g.project, g.users, g.purposes, g.expires, g.agreement_sha256)
        for r in records
        for g in [r.grant]
    )
    print_table(header, rows, empty)


def _cell(value: Any) -> str:
    text = ", ".join(value) if isinstance(value, list | tuple) else str(value)
    return "".join(c if c.isprintable() else " " for c in ("-" if value is None else text))
