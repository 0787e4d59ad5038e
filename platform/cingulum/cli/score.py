"""`cingulum score`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from cingulum.cli.options import JsonOption

if TYPE_CHECKING:
    from cingulum.workflows.score import FileScores


def score(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A CSV or TSV, a row per subject.")],
    as_json: JsonOption = False,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The label that a high score stands for.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(help="Scores from here up are called positive. For probabilities: 0.5."),
    ] = None,
    horizon: Annotated[
        list[float] | None,
        typer.Option(help="In the unit of the time column; can be repeated. Default: 12, 24, 36."),
    ] = None,
    drop_incomplete: Annotated[
        bool, typer.Option("--drop-incomplete", help="Leave out subjects with a missing value.")
    ] = False,
) -> None:
    """Metrics, intervals and tests for anyone's predictions.

    FILE has the columns subject, label and one or more score…, or subject, time, event and one or
    more risk…. With a fold column, metrics are computed within folds and averaged.
    """
    from cingulum.metrics.suites import HORIZONS
    from cingulum.workflows.score import score_file

    result = score_file(
        file,
        positive=positive,
        threshold=threshold,
        horizons=horizon or HORIZONS,
        drop_incomplete=drop_incomplete,
    )
    if as_json:
        print(json.dumps(asdict(result), indent=2, allow_nan=False))
    else:
        _print(result)


def _print(result: "FileScores") -> None:
    from cingulum.metrics.bootstrap import Estimate
    from cingulum.metrics.suites import title
    from cingulum.report.estimates import interval_text, value_text

    def row(name: str, estimate: Estimate) -> None:
        rest = f"{interval_text(estimate)}  {estimate.reason}".strip()
        print(f"  {name:<40}{value_text(estimate):>10}  {rest}".rstrip())

    print(
        f"{result.subjects} subjects. Ranges are 95% bootstrap intervals.", *result.notes, sep="\n"
    )
    for model, metrics in result.models.items():
        print(f"\n{model}")
        for name, estimate in metrics.items():
            row(title(name), estimate)
    for pair in result.comparisons:
        print(f"\n{pair.a} against {pair.b}")
        row(f"Difference in {title(pair.metric)}", pair.difference)
        tests = {"DeLong": (pair.delong_p, pair.delong_p_holm)} if pair.by_delong else {}
        tests["Paired bootstrap"] = (pair.bootstrap_p, pair.bootstrap_p_holm)
        for name, (p, adjusted) in tests.items():
            if p is None:
                row(f"{name} p", Estimate(reason=pair.reason))
            else:
                print(f"  {name + ' p':<40}{p:>10.3g}  {adjusted:.3g} after Holm's correction")
