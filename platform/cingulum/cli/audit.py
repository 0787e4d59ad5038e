"""`cingulum audit`."""

from typing import Annotated

import typer

from cingulum.cli.options import JsonOption, WorkspaceOption
from cingulum.cli.printing import print_grants, print_json, print_results, print_table

app = typer.Typer(help="Who used what, and under which agreement.")


@app.callback(invoke_without_command=True)
def overview(context: typer.Context, workspace: WorkspaceOption = None) -> None:
    """Who used what, and under which agreement. Without a command, print the log."""
    if context.invoked_subcommand:
        if workspace:
            raise typer.BadParameter(f"put --workspace after `{context.invoked_subcommand}`")
        return
    from cingulum.workflows.audit import audit_log, describe

    rows = (
        (e.number, e.time, e.user, e.event, describe(e)) for e in audit_log(workspace=workspace)
    )
    print_table(("entry", "time", "user", "event", "details"), rows)


@app.command()
def cohort(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """List the runs and models made from a cohort, and who asked for it."""
    from cingulum.workflows.audit import audit_cohort

    audit = audit_cohort(name, workspace=workspace)
    if json:
        return print_json(audit)
    print_results(audit.results)
    typer.echo()
    rows = (vars(usage).values() for usage in audit.usage)
    print_table(("user", "project", "action", "answer", "times"), rows, "Nobody has asked for it.")


@app.command()
def model(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model's or report's path, or a key.")
    ],
    json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """List the cohorts, licences and agreements behind a model."""
    from cingulum.workflows.audit import audit_model

    audit = audit_model(model, workspace=workspace)
    if json:
        return print_json(audit)
    typer.echo(audit.result.path)
    print_table(("used for", "people"), audit.result.people.items(), "It was fitted on nobody.")
    if audit.withdrawn:
        typer.echo(f"Blocked: {audit.withdrawn} of these people have withdrawn.")
    for source in audit.sources:
        ref = source.cohort
        typer.echo(f"\nCohort {ref.name}, version {ref.version}: {', '.join(source.licences)}")
        print_grants(source.grants, "No grant was used.")
    if not audit.exact:
        typer.echo(
            "\nThe log does not name this result: shown is every grant used for its cohorts."
        )


@app.command()
def export(workspace: WorkspaceOption = None) -> None:
    """Print the log as JSON lines. Keep a copy outside the workspace."""
    from cingulum.workflows.audit import audit_log

    for entry in audit_log(workspace=workspace):
        typer.echo(entry.model_dump_json())


@app.command()
def verify(
    against: Annotated[
        str | None, typer.Option(metavar="FILE", help="An export that the log must continue.")
    ] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Check the log for changed, missing and reordered entries."""
    from cingulum.workflows.audit import audit_log

    last = audit_log(against=against, workspace=workspace)[-1]
    typer.echo(f"The chain of {last.number} entries is intact, and ends in {last.hash}.")
    typer.echo(
        "It continues the export. Only the chain vouches for entries that came later."
        if against
        else "Someone who can write to all of audit/ could have cut or rewritten it unseen. "
        "To rule that out, verify --against an export that was kept elsewhere."
    )
