"""Reading a cohort of any format into the visit table."""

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
    found = Findings()
    _READERS[format](absolute(path), layout, found)
    if not sum(map(len, found.rows)):
        reasons = "; ".join(found.left_out["reason"].unique()) or "check the path and --format"
        raise InputError(f"{path} holds no usable {format} visits: {reasons}.")
    if found.unread:
        names = ", ".join(sorted(found.unread)[:5]) + ", …" * (len(found.unread) > 5)
        found.notes.append(f"Tables not read ({len(found.unread)}): {names}.")
    visits = assemble(name, found, layout)
    _report_absent(visits, found)
    left_out = found.left_out
    counts = left_out["reason"].value_counts().sort_index()
    notes = [*found.notes, *(f"Left out {count}: {reason}." for reason, count in counts.items())]
    return Reading(visits, notes, left_out)


def _report_absent(visits: pd.DataFrame, found: Findings) -> None:
    """Report images that do not exist. Their rows stay, as the files may be still on their way."""
    images = visits.set_index("subject")[["mri", "mask", "pet"]].stack().dropna().drop_duplicates()
    missing = images[images.isin(absent(images.tolist()))].rename("path").reset_index()
    found.leave_out(missing["subject"], missing["path"], "the image file does not exist")
    if images.empty:
        found.notes.append("No images were found: the cohort has clinical visits only.")
    elif len(missing):
        found.notes.append(
            f"{len(missing)} of {len(images)} image files do not exist, such as "
            f"{missing['path'].iloc[0]}. Preprocessing sets aside those that are still missing."
        )
