"""The `cingulum` command."""

import sys

import typer

from cingulum.cli import quality, score
from cingulum.records.errors import CingulumError

app = typer.Typer(
    help="Self-supervised learning on brain MRI and PET. Research software.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(quality.app, name="qc")
app.command()(score.score)


@app.callback()
def _group() -> None:
    pass


def main() -> None:
    try:
        app()
    except CingulumError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
