"""One plot in the reports' style."""

from dataclasses import dataclass, field
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from cingulum.report.page import embed

COLOURS = ("#0b62a4", "#d55e00", "#009e73", "#b5569a", "#d9a400", "#56b4e9", "#1c2530", "#8c6d4f")
GREY = "#5b6775"


@dataclass
class Chart:
    """Axes with a caption. The legend is set in HTML, so users' names never pass through a font."""

    title: str
    x_label: str
    y_label: str = ""
    caption: str = ""
    height: float = 3.3  # inches, at a width of 3.8
    legend: list[tuple[str, str]] = field(default_factory=list)  # name and colour
    place: Axes | None = None  # in a larger figure; by default it has a figure of its own

    def __post_init__(self) -> None:
        self.figure = Figure(figsize=(3.8, self.height))
        bottom = 0.5 / self.height
        box = (0.17, bottom, 0.79, 1 - bottom - 0.22 / self.height)
        self.axes = self.place or self.figure.add_axes(box)
        self.axes.spines[["top", "right"]].set_visible(False)
        self.axes.spines[["left", "bottom"]].set_color(GREY)
        self.axes.tick_params(labelsize=9, colors=GREY)
        self.axes.locator_params(nbins=5)
        self.axes.grid(color="#e9edf1")
        self.axes.set_axisbelow(True)
        self.axes.set_xlabel(self.x_label, fontsize=9.5)
        self.axes.set_ylabel(self.y_label, fontsize=9.5)

    def line(self, x: ArrayLike, y: ArrayLike, name: str = "", **style: Any) -> None:
        """Draw a series. A named one takes the next colour and enters the legend."""
        colour = COLOURS[len(self.legend) % len(COLOURS)]
        if name:
            self.legend.append((name, colour))
        self.axes.plot(x, y, **{"color": colour, "linewidth": 1.6, "markersize": 4, **style})

    def diagonal(self, low: float, high: float) -> None:
        """Give both axes one range, and mark where they are equal."""
        margin = 0.03 * ((high - low) or 1)
        limits = (low - margin, high + margin)
        self.axes.set(xlim=limits, ylim=limits)
        self.axes.plot(limits, limits, color=GREY, linewidth=0.8, linestyle="--")

    def mark(self, x: float) -> None:
        self.axes.axvline(x, color=GREY, linewidth=0.9, linestyle="--")

    def image(self, synthetic: bool) -> str:
        """Return a data URI. The mark is in the picture, so that a copy of it keeps the mark."""
        if synthetic:
            mark_synthetic(self.figure)
        return embed(self.figure)


def mark_synthetic(figure: Figure) -> None:
    width, height = figure.get_size_inches()
    x, y = 1 - 0.15 / width, 1 - 0.04 / height
    figure.text(x, y, "synthetic data", ha="right", va="top", size=8.5, color="#8a4b00")
