"""The `cingulum` command."""

import gc
import sys

import typer

from cingulum.cli import audit, cohort, jobs, licence, predict, prepare, quality, run, score
from cingulum.records.errors import CingulumError

app = typer.Typer(
    help="Self-supervised learning on brain MRI and PET. Research software.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(run.demo)
app.command()(run.check)
app.command()(run.run)
app.command()(jobs.submit)
app.add_typer(jobs.app, name="jobs")
app.add_typer(quality.app, name="qc")
app.command()(score.score)
app.command()(prepare.prepare)
app.command()(predict.predict)
app.command()(predict.embed)
app.command()(predict.export)
app.add_typer(cohort.app, name="cohort")
app.add_typer(licence.app, name="licence")
app.add_typer(audit.app, name="audit")


def main() -> None:
    try:
        app()
    except CingulumError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()  # Else Python spends half a second collecting torch's objects as it exits.
