"""OASIS-3 as downloaded. It has no dates: labels count days from each person's entry."""

import re

import pandas as pd

from cingulum.cohorts.columns import known_tracer, matched, status
from cingulum.cohorts.download import Download
from cingulum.cohorts.findings import DAYS_PER_YEAR, Findings, stacked
from cingulum.cohorts.layout import Layout
from cingulum.cohorts.series import as_rows, best_series, says, scanner_names
from cingulum.cohorts.sidecars import scanners_of
from cingulum.records.cells import each

_KEY = ["subject", "day"]
_IMAGE = (
    r"(?P<file>sub-(?P<subject>OAS3\d{4})_sess?-d(?P<day>-?\d+)"
    r"(?P<description>[^/]*)_(?P<modality>T1w|pet))\.nii(?:\.gz)?$"
)
_MCI_FLAGS = ["mci_amnestic", "mci_amnestic_plus", "mci_other", "mci_other_plus"]


def read_oasis3(root: str, layout: Layout, found: Findings) -> None:
    download = Download(root, layout, found)
    people = download.table("demographics")
    ratings = stacked([_timed(download.table(name)) for name in ("cdr", "legacy")])
    verdicts = _timed(download.table("diagnoses"))
    if ratings.empty and verdicts.empty:
        raise download.lacks("cdr", "diagnoses")
    visits = stacked([ratings, verdicts]).groupby(_KEY, dropna=False, as_index=False).first()
    visits["diagnosis"] = _diagnosis(visits, layout)
    found.add_clinical(visits.filter([*_KEY, "diagnosis", "age", "item", *layout.scores]))
    found.people += [
        people[["subject", "sex", "education"]].assign(
            born=-people["entry_age"] * DAYS_PER_YEAR,
            apoe4=people["apoe"].str.count("4").astype("float64"),
        ),
        ratings[["subject"]].assign(born=-ratings["entry_age"] * DAYS_PER_YEAR),
    ]

    loads = _timed(download.table("centiloid"))
    cutoffs = each(loads["tracer"], known_tracer, "string").map(layout.cutoffs).astype("float64")
    amyloid = status(loads["centiloid"], cutoffs)
    found.measures.append(loads[[*_KEY, "centiloid"]].assign(amyloid=amyloid))
    found.rows.append(as_rows(_scans(download)))


def _timed(table: pd.DataFrame) -> pd.DataFrame:
    """Take `subject` and `day` from labels such as `OAS39001_MR_d0123` where columns lack them."""
    parts = table["label"].str.extract(r"^(OAS3\d{4})_.*d(-?\d+)$")
    table = table.reindex(columns=table.columns.union(["subject", "days"], sort=False))
    return table.assign(
        subject=table["subject"].astype("string").fillna(parts[0]),
        day=table["days"].fillna(parts[1].astype("float64")),
    )


def _diagnosis(visits: pd.DataFrame, layout: Layout) -> pd.Series:
    """Follow form D1, or else the written diagnosis. A CDR of 0.5 decides nothing."""
    written = matched("diagnosis", visits["dx_text"], layout)
    unimpaired = (visits["cdr"] == 0) & (visits["dx_text"].isna() | written.isin(["CN"]))
    alzheimer = (visits[["probable_ad", "possible_ad", "ad"]] == 1).any(axis=1)
    demented = visits["demented"] == 1
    rules = [
        (demented & (alzheimer | written.isin(["AD"])), "AD"),
        (demented, "other dementia"),
        ((visits[_MCI_FLAGS] == 1).any(axis=1), "MCI"),
        (visits["normal"] == 1, "CN"),
        ((visits["impaired_not_mci"] == 1) | (visits["demented"] == 0), "unclassified"),
        (unimpaired | (visits["cdr"].isna() & written.isin(["CN"])), "CN"),
        ((visits["cdr"] != 0) & written.isin(["AD", "other dementia"]), written),
        (visits["cdr"].notna() | visits["dx_text"].notna(), "unclassified"),
    ]
    state = pd.Series(pd.NA, index=visits.index, dtype="string")
    for applies, verdict in reversed(rules):
        state = state.mask(applies, verdict)
    return state


def _scans(download: Download) -> pd.DataFrame:
    layout, found = download.layout, download.found
    files = pd.Series(download.files, dtype="string")
    processed = files[files.str.contains(r"_msum_SUVR[^/]*\.(?:nii|nii\.gz|img)$")]
    found.leave_out(
        processed.str.extract(r"(OAS3\d{4})")[0],
        processed,
        "PUP images are in SUVR of another reference region; raw PET is used",
    )
    scans = files.str.extract(_IMAGE).assign(path=download.root + "/" + files).dropna()
    scans["day"] = scans["day"].astype("float64")
    scans["modality"] = scans["modality"].replace("T1w", "mri")
    is_pet = scans["modality"] == "pet"
    labels = (r"(?:acq|trc)-([^_]+)[^/]*$", r"OAS3\d{4}_([^_/]+)_d-?\d+/")
    in_name, in_folder = (
        each(scans["path"].str.extract(label)[0], known_tracer, "string") for label in labels
    )
    scans["tracer"] = in_name.fillna(in_folder).where(is_pet)
    scans = found.drop(
        scans, is_pet & scans["tracer"].isna(), "path", "the PET's tracer is unknown"
    )
    partial = says(scans["description"], layout.series.exclude)
    scans = found.drop(scans, partial, "path", "the series is no whole-brain T1")
    scans = found.drop(scans, scans["file"].duplicated(), "path", "another folder has this file")

    # Runs of a T1 are rescans, while runs of a PET are parts or repeats of one scan.
    visit = scans["day"].astype("string").where(scans["modality"] == "pet", scans["path"])
    scans = best_series(scans, visit, layout, found)
    return scans.assign(scanner=_scanners(download, scans))


def _scanners(download: Download, scans: pd.DataFrame) -> pd.Series:
    """With one centre, the scanner is the only batch. Tables name it, or else the sidecars."""
    listed = stacked(
        [
            _timed(download.table("mr_json")).assign(modality="mri"),
            _timed(download.table("pet_json")).assign(modality="pet"),
        ]
    )
    key = [*_KEY, "modality"]
    names = listed.assign(scanner=scanner_names(listed)).groupby(key)["scanner"].first()
    scanner = scans[key].join(names, on=key)["scanner"]
    sidecars = {m[1]: file for file in download.files if (m := re.search(r"([^/]+)\.json$", file))}
    unnamed = scans.loc[scanner.isna(), "file"]
    chains = unnamed.map(lambda name: [sidecars[name]] if name in sidecars else [])
    return scanner.fillna(scanners_of(download, chains)["scanner"])
