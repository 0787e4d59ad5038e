"""Reading a cohort of any format into the visit table."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from cingulum.cohorts.adni import read_adni
from cingulum.cohorts.aibl import read_aibl
from cingulum.cohorts.assemble import assemble
from cingulum.cohorts.bids import read_bids, read_caps
from cingulum.cohorts.download import absent
from cingulum.cohorts.findings import Findings
from cingulum.cohorts.formats import FORMATS
from cingulum.cohorts.layout import Layout, load_layout
from cingulum.cohorts.miriad import read_miriad
from cingulum.cohorts.oasis3 import read_oasis3
from cingulum.cohorts.table import read_table
from cingulum.records.errors import InputError
from cingulum.store.sources import absolute

_READERS: dict[str, Callable[[str, Layout, Findings], None]] = {
    "table": read_table,
    "bids": read_bids,
    "caps": read_caps,
    "adni": read_adni,
    "oasis3": read_oasis3,
    "aibl": read_aibl,
    "miriad": read_miriad,
    "tadpole": read_adni,
}


@dataclass(frozen=True)
class Reading:
    """The visit table, what was found and matched, and what is unused: subject, item, reason."""

    visits: pd.DataFrame
    notes: list[str]
    left_out: pd.DataFrame


def read_cohort(name: str, path: str, format: str = "table", mapping: str | None = None) -> Reading:
    """Read a download, local or on S3. No image is opened.

    `mapping` is a YAML file that amends the format's column names, codes and rules.
    """
    if format not in FORMATS:
        raise InputError(f"Unknown format {format!r}. Use one of: {', '.join(FORMATS)}.")
    layout = load_layout(format, None if mapping is None else absolute(mapping))
    # Arrow's strings save a third on a large table. The other readers join tables that may be
    # empty, which pandas cannot do with them.
    with (
        pd.option_context("mode.string_storage", "pyarrow" if format == "table" else "python"),
        warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning),
    ):
        visits, found = _read(name, absolute(path), format, layout)
    left_out = found.left_out
    counts = left_out["reason"].value_counts().sort_index()
    notes = [*found.notes, *(f"Left out {count}: {reason}." for reason, count in counts.items())]
    text = dict.fromkeys(visits.select_dtypes(exclude="number"), pd.StringDtype())
    return Reading(visits.astype(text), notes, left_out)


def _read(name: str, path: str, format: str, layout: Layout) -> tuple[pd.DataFrame, Findings]:
    found = Findings()
    _READERS[format](path, layout, found)
    if not sum(map(len, found.rows)):
        reasons = "; ".join(found.left_out["reason"].unique()) or "check the path and --format"
        raise InputError(f"{path} holds no usable {format} visits: {reasons}.")
    if found.unread:
        names = ", ".join(sorted(found.unread)[:5]) + ", …" * (len(found.unread) > 5)
        found.notes.append(f"Tables not read ({len(found.unread)}): {names}.")
    visits = assemble(name, found, layout)
    _report_absent(visits, found)
    return visits, found


def _report_absent(visits: pd.DataFrame, found: Findings) -> None:
    """Report images that do not exist. Their rows stay, as the files may be still on their way."""
    paths = pd.concat([visits[column].dropna() for column in ("mri", "mask", "pet")])
    images = paths.drop_duplicates().rename("path")
    missing = images[images.isin(absent(images.tolist()))].to_frame().join(visits["subject"])
    missing = missing.reset_index(drop=True)
    found.leave_out(missing["subject"], missing["path"], "the image file does not exist")
    if images.empty:
        found.notes.append("No images were found: the cohort has clinical visits only.")
    elif len(missing):
        found.notes.append(
            f"{len(missing)} of {len(images)} image files do not exist, such as "
            f"{missing['path'].iloc[0]}. Preprocessing sets aside those that are still missing."
        )
