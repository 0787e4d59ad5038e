"""`cingulum submit` and `cingulum jobs`."""

from typing import Annotated

import typer

from cingulum.cli.options import JsonOption, WorkspaceOption
from cingulum.cli.printing import print_json, print_table
from cingulum.cli.run import JobArgument, Overrides

app = typer.Typer(help="Follow the jobs on a shared cluster.", no_args_is_help=True)

Address = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The head's dashboard. Default: RAY_API_SERVER_ADDRESS."),
]
Id = Annotated[str, typer.Argument(metavar="ID", help="From `submit` or `jobs list`.")]


def submit(
    job: JobArgument,
    overrides: Overrides = None,
    address: Address = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check a job, start or continue it on a shared cluster, and print its id."""
    from cingulum.records.progress import say
    from cingulum.workflows.submission.submit import submit as submit_job

    sent = submit_job(job, overrides or (), address=address, workspace=workspace)
    if sent.new:
        say(f"Submitted for {sent.resources}. You may disconnect.")
    else:
        say(f"{sent.owner} already submitted this job, for {sent.resources}. It is left as it is.")
    say(f"Follow it with: cingulum jobs logs {sent.id} --follow --address {sent.address}")
    print_json(sent) if as_json else typer.echo(sent.id)


@app.command("list")
def list_(address: Address = None, as_json: JsonOption = False) -> None:
    """List everyone's jobs, with their progress or what they wait for."""
    from cingulum.workflows.submission.follow import list_jobs

    jobs = list_jobs(address=address)
    if as_json:
        return print_json(jobs)
    header = ("id", "name", "owner", "project", "resources", "submitted (UTC)", "state", "note")
    rows = (
        (j.id, j.name, j.owner, j.project, j.resources, f"{j.submitted:%F %H:%M}", j.state, j.note)
        for j in jobs
    )
    print_table(header, rows, "No jobs yet.")


@app.command()
def logs(
    job: Id,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on to the job's end. Fail if it does.")
    ] = False,
    address: Address = None,
) -> None:
    """Print a job's log. Ctrl-C leaves the job running."""
    from cingulum.workflows.submission.follow import job_logs

    for text in job_logs(job, address=address, follow=follow):
        typer.echo(text, nl=False)


@app.command()
def stop(
    job: Id,
    any_owner: Annotated[bool, typer.Option("--any-owner", help="Also someone else's.")] = False,
    address: Address = None,
) -> None:
    """Save a checkpoint and stop a job. Submitting it again continues it."""
    from cingulum.workflows.submission.follow import stop_job

    state = stop_job(job, address=address, any_owner=any_owner).state
    if state == "stopped":
        typer.echo(f"{job} is stopped. Submitting it again continues it.")
    else:
        typer.echo(f"{job} had already {state}.")
