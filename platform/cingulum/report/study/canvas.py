"""What a study's figures share. Each holds its own legend, so it can go into a paper as it is."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cingulum.report.chart import COLOURS, mark_synthetic
from cingulum.report.page import embed_svg
from cingulum.report.study.contents import StudyReport
from cingulum.report.tables import printable

WIDTH = 11.0


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    svg: str  # a data URI


class Canvas:
    """A figure as wide as the page. Places are in inches from its top left corner."""

    def __init__(self, report: StudyReport, height: float) -> None:
        self.report, self.height = report, height
        self.figure = Figure(figsize=(WIDTH, height))

    def at(self, x: float, y: float) -> tuple[float, float]:
        return x / WIDTH, 1 - y / self.height

    def axes(self, x: float, y: float, width: float, height: float, **options: Any) -> Any:
        box = (*self.at(x, y + height), width / WIDTH, height / self.height)
        return self.figure.add_axes(box, **options)

    def style(self, variant: str) -> dict[str, Any]:
        """A row looks the same in every figure: the main job bold and on top, plain rows dashed."""
        number, others = list(self.report.variants).index(variant), len(COLOURS) - 1
        if not number:
            return {"color": COLOURS[0], "linewidth": 2.2, "markersize": 3.5, "zorder": 3}
        plain = self.report.variants[variant] == "plain"
        return {
            "color": COLOURS[1 + (number - 1) % others],
            "linestyle": "--" if plain else "-" if number <= others else ":",
            "linewidth": 1.1,
            "markersize": 2.5,
        }

    def legend(self, labels: Mapping[str, str], **options: Any) -> None:
        """`labels` are by variant."""
        keys = [Line2D([], [], **self.style(variant)) for variant in labels]
        self.figure.legend(keys, list(labels.values()), frameon=False, **options)

    def picture(self, title: str, *caption: str) -> Picture:
        if self.report.synthetic:
            mark_synthetic(self.figure)
        return Picture(title, " ".join(filter(None, caption)), embed_svg(self.figure))


def wrap(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, max_lines=6, placeholder=" …")
