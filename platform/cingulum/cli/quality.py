"""`cingulum qc`: the verdicts on scans."""

from typing import TYPE_CHECKING, Annotated

import typer

from cingulum.cli.cohort import Project, Purpose
from cingulum.cli.options import WorkspaceOption

if TYPE_CHECKING:
    from cingulum.workflows.verdicts import Decision

app = typer.Typer(help="List and overrule the verdicts on scans.", no_args_is_help=True)

_Scans = Annotated[list[str], typer.Argument(help="Ids, from the QC page or `cingulum qc list`.")]
_Why = Annotated[str, typer.Option(help="Your reason. It is stored with your user name.")]


@app.command("list")
def list_(
    cohort: str,
    set_aside: Annotated[bool, typer.Option("--set-aside", help="Only scans not in use.")] = False,
    project: Project = None,
    purpose: Purpose = "research",
    workspace: WorkspaceOption = None,
) -> None:
    """Print a cohort's scans as CSV, worst first, with verdicts and measures."""
    from cingulum.records.sheets import sheet_bytes
    from cingulum.workflows.quality import list_scans

    scans = list_scans(
        cohort, set_aside=set_aside, project=project, purpose=purpose, workspace=workspace
    )
    typer.echo(sheet_bytes(scans), nl=False)


@app.command()
def accept(
    scans: _Scans,
    why: _Why,
    project: Project = None,
    purpose: Purpose = "research",
    workspace: WorkspaceOption = None,
) -> None:
    """Use scans that failed a check or were rejected."""
    _overrule("accept", scans, why, project, purpose, workspace)


@app.command()
def reject(
    scans: _Scans,
    why: _Why,
    project: Project = None,
    purpose: Purpose = "research",
    workspace: WorkspaceOption = None,
) -> None:
    """Set scans aside, or confirm that failed ones are bad."""
    _overrule("reject", scans, why, project, purpose, workspace)


def _overrule(
    decision: "Decision",
    scans: list[str],
    why: str,
    project: str | None,
    purpose: str,
    workspace: str | None,
) -> None:
    from cingulum.workflows.quality import overrule

    ids = overrule(decision, scans, why, project=project, purpose=purpose, workspace=workspace)
    typer.echo(f"{decision.capitalize()}ed {', '.join(ids)}. Run the job again to apply this.")
