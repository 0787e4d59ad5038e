"""`cingulum licence`."""

from typing import Annotated

import typer

from cingulum.cli.options import JsonOption, WorkspaceOption
from cingulum.cli.printing import print_grants, print_json, print_results, print_table

app = typer.Typer(help="Licences, grants and revocation.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="LICENCE", help="An id from `cingulum licence list`.")]


@app.command("list")
def list_(json: JsonOption = False, workspace: WorkspaceOption = None) -> None:
    """List the licences and this workspace's grants."""
    from cingulum.workflows.licences import list_grants, list_licences

    licences, grants = list_licences(workspace=workspace), list_grants(workspace=workspace)
    if json:
        return print_json({"licences": licences, "grants": grants})
    rows = ((x.id, x.under or ("yes" if x.needs_grant else "no"), x.title) for x in licences)
    print_table(("licence", "needs a grant", "title"), rows)
    typer.echo()
    print_grants(grants, "No grants yet. Record one with `cingulum licence grant`.")


@app.command()
def show(licence: Id, workspace: WorkspaceOption = None) -> None:
    """Print a licence's terms, as a file that you can amend and add under another id."""
    from cingulum.workflows.licences import show_licence

    typer.echo(show_licence(licence, workspace=workspace).as_yaml(), nl=False)


@app.command()
def add(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A licence in YAML.")],
    workspace: WorkspaceOption = None,
) -> None:
    """Register your own licence file, and print it as it was understood."""
    from cingulum.workflows.licences import add_licence

    typer.echo(add_licence(file, workspace=workspace).as_yaml(), nl=False)


@app.command()
def grant(
    licence: Id,
    project: Annotated[str, typer.Option(help="The approved project.")],
    expires: Annotated[str, typer.Option(metavar="YYYY-MM-DD", help="Its last valid day.")],
    agreement: Annotated[str, typer.Option(metavar="FILE", help="Only its hash is kept.")],
    user: Annotated[list[str] | None, typer.Option(help="Repeatable. Default: you.")] = None,
    purpose: Annotated[
        list[str] | None,
        typer.Option(help="research (the default), teaching or commercial. Repeatable."),
    ] = None,
    storage: Annotated[
        list[str] | None, typer.Option(help="local, any, a folder or s3://…. Repeatable.")
    ] = None,
    compute: Annotated[
        list[str] | None, typer.Option(help="local, any or a cluster's name. Repeatable.")
    ] = None,
    commercial: Annotated[bool | None, typer.Option(help="Is commercial use allowed?")] = None,
    redistribution: Annotated[
        bool | None, typer.Option(help="May participant-level data be shared?")
    ] = None,
    share_models: Annotated[bool | None, typer.Option(help="May models be shared?")] = None,
    ethics: Annotated[str | None, typer.Option(help="The ethics approval's reference.")] = None,
    json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Record a signed agreement. Its answers override the licence's summary."""
    from cingulum.workflows.licences import grant_licence

    record = grant_licence(
        licence,
        project=project,
        expires=expires,
        agreement=agreement,
        users=user or (),
        purposes=purpose or (),
        ethics=ethics,
        answers={
            "commercial": commercial,
            "redistribution": redistribution,
            "share_models": share_models,
            "storage": storage or None,
            "compute": compute or None,
        },
        workspace=workspace,
    )
    if json:
        return print_json(record)
    print_grants([record], "")


@app.command()
def revoke(
    grant: Annotated[str, typer.Argument(metavar="GRANT", help="From `cingulum licence list`.")],
    reason: Annotated[str, typer.Option(help="For the audit log.")] = "",
    json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """End a grant, and list the affected runs and models."""
    from cingulum.workflows.licences import revoke_grant

    affected = revoke_grant(grant, reason=reason, workspace=workspace)
    if json:
        return print_json(affected)
    typer.echo(f"{grant} is revoked. Its licence's data and results now need another grant.")
    print_results(affected)
