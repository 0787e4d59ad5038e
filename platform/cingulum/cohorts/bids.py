"""BIDS datasets with T1 and PET, and what Clinica's linear pipelines make of them (CAPS)."""

import posixpath

import pandas as pd

from cingulum.cohorts.bids_sessions import read_sessions
from cingulum.cohorts.columns import known_tracer
from cingulum.cohorts.download import Download, list_files
from cingulum.cohorts.findings import Findings
from cingulum.cohorts.layout import Layout
from cingulum.cohorts.series import as_rows, best_series, says
from cingulum.cohorts.sidecars import inherited, scanners_of
from cingulum.records.cells import each
from cingulum.records.errors import InputError
from cingulum.store.sources import absolute

_PLACE = r"(?P<subject>sub-[^/]+)/(?:ses-(?P<session>[^/]+)/)?"
_BIDS = rf"^{_PLACE}(?:anat|pet)/(?P<description>[^/]+_(?P<modality>T1w|pet))\.nii(?:\.gz)?$"
_CAPS = (
    rf"(?:^|/)subjects/{_PLACE}(?:t1|pet)_linear/(?P<description>(?P<source>[^/]+?)(?:_T1w|_pet)?"
    r"_space-MNI[^/]*?(?:_suvr-(?P<region>[^_/]+))?_(?P<modality>T1w|pet))\.nii(?:\.gz)?$"
)


def read_bids(root: str, layout: Layout, found: Findings) -> None:
    download = Download(root, layout, found)
    scans = _images(download, _BIDS, "sub-<label>/[ses-<label>/]anat/…_T1w.nii.gz")
    scans["source"] = scans["path"].str.removeprefix(f"{root}/")
    scans = _described(download, scans)
    # Runs of a T1 are rescans. Its other acquisitions and reconstructions are not.
    run = scans["description"].str.extract(r"_run-(\d+)")[0].where(scans["modality"] == "mri")
    _add(download, scans, scans["session"] + "/" + run.fillna(""))


def read_caps(root: str, layout: Layout, found: Findings) -> None:
    caps = Download(root, layout, found)
    scans = _images(caps, _CAPS, "subjects/<subject>/<session>/t1_linear/…_T1w.nii.gz")
    folder = scans["subject"] + ("/ses-" + scans["session"]).where(scans["session"] != "", "")
    suffix = scans["modality"].map({"mri": "_T1w", "pet": "_pet"}).astype("string")
    kind = scans["modality"].map({"mri": "/anat/", "pet": "/pet/"}).astype("string")
    scans["source"] = folder + kind + scans["source"] + suffix + ".nii"
    labels = _bids_of(caps)
    scans = _described(labels, scans.assign(space="mni"))

    # SUVRs of different reference regions are not comparable, so each tracer keeps one.
    regions = scans.dropna(subset="region").groupby("tracer")["region"].agg(lambda r: r.mode()[0])
    other = scans["region"] != scans["tracer"].map(regions).astype("string")
    scans = found.drop(scans, other, "path", "most scans of its tracer have another SUVR region")
    found.notes += [f"{tracer} is in SUVR of {region}." for tracer, region in regions.items()]
    _add(
        labels,
        scans,
        scans["session"] + "/" + scans["source"].where(scans["modality"] == "mri", ""),
    )


def _images(download: Download, pattern: str, example: str) -> pd.DataFrame:
    files = pd.Series(download.files, dtype="string")
    scans = files.str.extract(pattern).assign(path=download.root + "/" + files)
    scans = scans.dropna(subset="subject").fillna({"session": ""})
    if scans.empty:
        raise InputError(
            f"{download.root} holds no T1 or PET image such as {example}. "
            "Name the dataset's top folder, and check --format."
        )
    scans["modality"] = scans["modality"].replace("T1w", "mri")
    scans["description"] = scans["description"].str.replace(r"(sub|ses)-[^_]+", "", regex=True)
    unwanted = says(scans["description"], download.layout.series.exclude)
    return download.found.drop(scans, unwanted, "path", "the series is no plain T1 or PET")


def _described(download: Download, scans: pd.DataFrame) -> pd.DataFrame:
    """Add scanner and tracer. The name's `trc-` overrules the sidecar, which is often copied."""
    stated = scanners_of(download, inherited(download.files, scans["source"]))
    in_name, in_acquisition = (
        scans["description"].str.extract(rf"_{entity}-([^_]+)")[0] for entity in ("trc", "acq")
    )
    tracer = pd.Series(pd.NA, index=scans.index, dtype="string")
    for text in (in_name, stated["tracer"], in_acquisition):
        tracer = tracer.fillna(each(text, known_tracer, "string"))
    is_pet = scans["modality"] == "pet"
    scans = scans.assign(scanner=stated["scanner"], tracer=tracer.where(is_pet))
    reason = "the PET's tracer is no known amyloid, tau or FDG tracer"
    return download.found.drop(scans, is_pet & tracer.isna(), "path", reason)


def _add(download: Download, scans: pd.DataFrame, visit: pd.Series) -> None:
    found = download.found
    scans = best_series(scans.assign(day=0.0), visit, download.layout, found)
    found.rows.append(as_rows(scans.assign(day=read_sessions(download, scans))))


def _bids_of(caps: Download) -> Download:
    """Return the BIDS dataset that holds a CAPS folder's labels: named, inside it, or beside it."""
    layout, found = caps.layout, caps.found
    if layout.bids:
        return Download(absolute(layout.bids), layout, found)
    inside = [file for file in caps.files if posixpath.basename(file) == "participants.tsv"]
    parent = caps.root.rpartition("/")[0]
    roots = [caps.uri(file).rpartition("/")[0] for file in sorted(inside, key=len)]
    beside = [] if parent == "s3:/" else [f"{parent}/BIDS", f"{parent}/bids"]
    for root in (*roots, *beside):
        if list_files(root):
            found.notes.append(f"Labels come from {root}.")
            return Download(root, layout, found)
    found.notes.append(
        "No BIDS folder was found, so there are no labels. Name it as `bids:` in a mapping."
    )
    return caps
