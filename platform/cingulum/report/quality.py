"""The quality-control page."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cingulum.records.lineage import CohortRef
from cingulum.report.chart import COLOURS
from cingulum.report.page import data_uri, embed, render

_INK = COLOURS[0]
_MOST_NAMED_SITES = 10
_FEWEST_FOR_A_LINE = 3


def quality_page(
    *,
    cohorts: Sequence[CohortRef],
    summary: Mapping[str, Any],
    excess: Sequence[str],
    scans: pd.DataFrame,
    meanings: Mapping[str, str],
    profiles: pd.DataFrame | None,
    gallery: Sequence[Mapping[str, Any]] | None,
    restricted: bool,
    fewest_people: int,
) -> str:
    """Return the page. Without a `gallery` it shows no single scan, not even as a point.

    `scans` has a row per distinct scan, and no statistic is given for fewer than `fewest_people`.
    """
    used = scans[scans["used"]]
    synthetic = [cohort.synthetic for cohort in cohorts]
    note = "synthetic data" if all(synthetic) else "partly synthetic data" * any(synthetic)
    sites = [] if profiles is None else sorted(profiles["site"].unique())
    agreements = [a for a in _agreements(used) if a["people"] >= fewest_people]
    return render(
        "quality.html",
        cohorts=cohorts,
        summary=summary,
        excess=excess,
        restricted=restricted,
        fewest_people=fewest_people,
        gallery=gallery and [{**scan, "picture": _data_uri(scan["picture"])} for scan in gallery],
        measures=_measures(used, meanings, fewest_people),
        agreements=agreements,
        suvr_plot=embed(_suvr_plot(agreements, note)) if gallery and agreements else None,
        harmonised=profiles is not None,
        profile_plots=[
            (str(modality).upper(), embed(_profile_plot(group, str(modality), sites, note)))
            for modality, group in (() if profiles is None else profiles.groupby("modality"))
        ],
    )


def _data_uri(picture: bytes | None) -> str | None:
    kind = "png" if picture and picture.startswith(b"\x89PNG") else "jpeg"
    return data_uri(picture, f"image/{kind}") if picture else None


def _measures(
    scans: pd.DataFrame, meanings: Mapping[str, str], fewest: int
) -> list[dict[str, Any]]:
    """Give each measure's meaning, with its mean and standard deviation by modality."""
    values = pd.DataFrame(list(scans["measures"]), index=scans.index)
    rows = []
    for name, meaning in meanings.items():
        if name in values:
            groups = scans.assign(value=values[name]).dropna(subset="value").groupby("modality")
            typical = {
                modality: (group["value"].mean(), group["value"].std(ddof=0))
                for modality, group in groups
                if group["person"].nunique() >= fewest
            }
        else:
            typical = {}
        rows.append({"name": name, "meaning": meaning, "typical": typical})
    return rows


def _agreements(scans: pd.DataFrame) -> list[dict[str, Any]]:
    """Compare our cortical SUVR with each cohort's own, tracer by tracer: ours ≈ a theirs + b."""
    ours = [measures.get("cortical_suvr", np.nan) for measures in scans["measures"]]
    pairs = scans.assign(ours=np.array(ours, dtype=float))
    pairs = pairs[np.isfinite(pairs["ours"]) & np.isfinite(pairs["cohort_suvr"])]
    found = []
    for (cohort, tracer), group in pairs.groupby(["cohort", "tracer"]):
        x, y = group["cohort_suvr"].to_numpy(), group["ours"].to_numpy()
        fits = len(x) >= _FEWEST_FOR_A_LINE and np.ptp(x) > 0 and np.ptp(y) > 0
        found.append(
            {
                "cohort": cohort,
                "tracer": tracer,
                "people": group["person"].nunique(),
                "theirs": x,
                "ours": y,
                "difference": (y - x).mean(),
                "r": np.corrcoef(x, y)[0, 1] if fits else None,
                "line": tuple(np.polyfit(x, y, 1)) if fits else None,
            }
        )
    return found


def _suvr_plot(agreements: Sequence[Mapping[str, Any]], note: str) -> Figure:
    columns = min(3, len(agreements))
    rows = -(-len(agreements) // columns)
    figure = Figure(figsize=(3.7 * columns, 3.7 * rows), layout="constrained")
    for at, pair in enumerate(agreements, 1):
        axes = figure.add_subplot(rows, columns, at)
        x, y = pair["theirs"], pair["ours"]
        ends = np.array([min(x.min(), y.min()), max(x.max(), y.max())])
        axes.plot(ends, ends, color="0.6", linestyle="--", linewidth=1, label="equal")
        if pair["line"]:
            axes.plot(ends, np.polyval(pair["line"], ends), color="0.1", linewidth=1, label="fit")
        axes.scatter(x, y, s=14, color=_INK, alpha=0.7 if len(x) < 300 else 0.2, linewidths=0)
        axes.legend(frameon=False, loc="upper left")
        title = f"{_short(pair['cohort'])}, {pair['tracer']}"
        _label(axes, title, note, "The cohort's SUVR", "Our cortical SUVR")
    return figure


def _profile_plot(profiles: pd.DataFrame, modality: str, sites: list[str], note: str) -> Figure:
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    named = len(sites) <= _MOST_NAMED_SITES
    lines = {}
    for axes, stage in zip(figure.subplots(1, 2, sharey=True), ("before", "after"), strict=True):
        for site, rows in profiles[profiles["stage"] == stage].groupby("site"):
            color = colormaps["tab10"](sites.index(site)) if named else (_INK, 0.3)
            rows = rows.sort_values("quantile")
            (lines[site],) = axes.plot(rows["quantile"], rows["value"], color=color, linewidth=1.3)
        unit = "SUVR" if modality == "pet" else "Intensity (z-score)"
        _label(axes, f"{modality.upper()} {stage}", note, "Quantile of brain voxels", unit)
    if named:
        names = [_short(site) for site in lines]
        legend = figure.legend(lines.values(), names, loc="outside right upper", frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def _label(axes: Axes, title: str, note: str, x: str, y: str) -> None:
    axes.set_title(f"{title}\n({note})" if note else title, fontsize=10, parse_math=False)
    axes.set(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)


def _short(text: str) -> str:
    return text if len(text) <= 24 else text[:23] + "…"
