"""The curves of one training stage."""

from collections import defaultdict
from numbers import Real

import numpy as np

from cingulum.report.chart import Chart
from cingulum.report.contents import Training

_MAX_POINTS = 400


def training_charts(training: Training) -> list[Chart]:
    """Return the loss terms in one plot, then a plot for each other quantity that was logged."""
    series: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for record in training.history:
        for key, value in record.items():
            if key != "step" and isinstance(value, Real):
                series[key].append((record["step"], float(value)))
    own = {
        "validation": training.validation,
        **{key: key[0].upper() + key[1:].replace("_", " ") for key in training.watched},
        "volumes_per_second": "Volumes per second",
        "data_wait": "Share of time waiting for data",
    }
    plots = {"Loss terms": [key for key in series if key not in own]}
    plots |= {title: [key] for key, title in own.items() if key in series}
    charts = []
    for title, keys in plots.items():
        if not keys:
            continue
        chart = Chart(title, "Step", height=2.5)
        for key in keys:
            points = np.array(series[key])
            if len(points) > _MAX_POINTS:
                points = np.array([p.mean(axis=0) for p in np.array_split(points, _MAX_POINTS)])
                chart.caption = "Means over neighbouring steps."
            name = "" if key in own else key.replace("_", " ")
            chart.line(points[:, 0], points[:, 1], name, marker="o" if len(points) < 20 else "")
        if keys[0] in ("volumes_per_second", "data_wait"):
            chart.axes.update_datalim([(points[0, 0], 0)])
        elif training.chosen_step is not None:
            chart.mark(training.chosen_step)
        chart.axes.locator_params(axis="x", integer=True)
        charts.append(chart)
    return charts
