"""`cingulum cohort`."""

from typing import Annotated

import typer

from cingulum.cli.options import JsonOption, WorkspaceOption
from cingulum.cli.printing import print_json, print_results, print_table

app = typer.Typer(help="Register and inspect cohorts.", no_args_is_help=True)

_COUNTS = ("people", "visits", "mri", "pet")
Name = Annotated[str, typer.Argument(metavar="NAME", help="The cohort's name in this workspace.")]
Version = Annotated[str | None, typer.Option(help="Default: the newest.")]
Project = Annotated[str | None, typer.Option(help="The project of your grant, if one is needed.")]
Purpose = Annotated[str, typer.Option(help="research, teaching or commercial.")]


@app.command()
def add(
    name: Name,
    path: Annotated[str, typer.Argument(metavar="PATH", help="A table or folder, local or on S3.")],
    format: Annotated[
        str, typer.Option(help="table, bids, caps, adni, oasis3, aibl, miriad or tadpole.")
    ] = "table",
    licence: Annotated[
        str | None,
        typer.Option(metavar="ID", help="`open` needs no grant. Default: the format's licence."),
    ] = None,
    mapping: Annotated[
        str | None, typer.Option(metavar="FILE", help="Your own column names and codes.")
    ] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Register a download. Adding a name again makes a new version."""
    from cingulum.registry.cohorts import count_visits
    from cingulum.workflows.cohorts import add_cohort

    cohort = add_cohort(
        name, path, format=format, licence=licence, mapping=mapping, workspace=workspace
    )
    ref, counts = cohort.ref, count_visits(cohort.visits)
    typer.echo(
        f"Added {ref.name}, version {ref.version}, licence {ref.licence}: {counts['people']} "
        f"people, {counts['visits']} visits, {counts['mri']} MRI and {counts['pet']} PET scans."
    )


@app.command("list")
def list_(json: JsonOption = False, workspace: WorkspaceOption = None) -> None:
    """List the cohorts."""
    from cingulum.workflows.cohorts import list_cohorts

    records = list_cohorts(workspace=workspace)
    if json:
        return print_json(records)
    rows = (
        (r.ref.name, r.ref.version, kind, r.ref.licence, *map(r.counts.get, _COUNTS))
        for r in records
        for kind in ["synthetic" if r.ref.synthetic else r.format]
    )
    empty = "No cohorts yet. Register one with `cingulum cohort add`."
    print_table(("cohort", "version", "format", "licence", *_COUNTS), rows, empty)


@app.command()
def show(
    name: Name,
    version: Version = None,
    project: Project = None,
    purpose: Purpose = "research",
    json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Count by site, diagnosis and modality, and say what was left out and why."""
    from cingulum.workflows.cohorts import show_cohort

    shown = show_cohort(
        name, version=version, project=project, purpose=purpose, workspace=workspace
    )
    if json:
        return print_json(shown)
    record, ref = shown.record, shown.record.ref
    typer.echo(f"{ref.name}{' (synthetic)' * ref.synthetic}, version {ref.version}")
    typer.echo(f"Source: {record.source} ({record.format})")
    typer.echo(f"Licences: {', '.join(shown.licences)}\nVersions: {', '.join(shown.versions)}")
    for column, groups in (("site", shown.by_site), ("diagnosis", shown.by_diagnosis)):
        typer.echo()
        rows = [*groups, {column: "all", **record.counts}]
        print_table((column, *_COUNTS), ([row[c] for c in (column, *_COUNTS)] for row in rows))
    typer.echo("\n".join(["", *shown.notes, f"Left out: {record.left_out}"]))
    if shown.withheld:
        typer.echo(f"Details are withheld. {shown.withheld}")
    elif shown.left_out:
        print_table(list(shown.left_out[0]), (row.values() for row in shown.left_out))


@app.command()
def export(
    name: Name,
    version: Version = None,
    project: Project = None,
    purpose: Purpose = "research",
    workspace: WorkspaceOption = None,
) -> None:
    """Print a CSV with a row for each imaged visit."""
    from cingulum.records.sheets import sheet_bytes
    from cingulum.workflows.cohorts import export_cohort

    table = export_cohort(
        name, version=version, project=project, purpose=purpose, workspace=workspace
    )
    typer.echo(sheet_bytes(table), nl=False)


@app.command()
def withdraw(
    name: Name,
    subject: Annotated[str, typer.Argument(metavar="SUBJECT", help="As the cohort writes it.")],
    purge: Annotated[
        bool, typer.Option("--purge", help="Also delete their volumes, predictions and rows.")
    ] = False,
    json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Block a participant for good, and list the affected runs and models."""
    from cingulum.workflows.withdrawal import withdraw_participant

    done = withdraw_participant(name, subject, purge=purge, workspace=workspace)
    if json:
        return print_json(done)
    typer.echo(f"Withdrawn from every cohort: {', '.join(done.ids)}. Their results are blocked.")
    print_results(done.affected)
    if done.purge:
        for title, items in (
            ("Deleted", done.purge.deleted),
            ("Their rows were removed from", done.purge.rewritten),
            ("Out of reach", done.purge.unreachable),
        ):
            typer.echo("\n  ".join([f"\n{title}:", *(items or ["nothing"])]))
