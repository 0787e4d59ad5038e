"""Options that several commands share."""

from typing import Annotated, Any

import typer

WorkspaceOption = Annotated[
    str | None,
    typer.Option(
        "--workspace",
        metavar="URI",
        help="A folder or s3://…. Default: CINGULUM_WORKSPACE, else ./workspace.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)
