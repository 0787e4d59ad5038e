"""ADNI's images: dated, with their tracer and scanner, one per visit."""

import pandas as pd

from cingulum.cohorts.columns import known_tracer
from cingulum.cohorts.download import Download
from cingulum.cohorts.findings import stacked
from cingulum.cohorts.ida import ida_series
from cingulum.cohorts.pairing import on_that_day
from cingulum.cohorts.series import best_series, close_together, scanner_names
from cingulum.records.cells import each

_CATALOGUES = ("collection", "search", "key_mri", "mriqc", "pet_images")
_PROTOCOL = {"manufacturer": "Manufacturer", "model": "Mfg Model", "tesla": "Field Strength"}


def adni_scans(download: Download) -> pd.DataFrame:
    """Return the chosen scans, whose `subject` is the PTID."""
    layout, found = download.layout, download.found
    scans = ida_series(download)
    if scans.empty:
        return scans.assign(scanner=pd.Series(dtype="string"))
    catalogue = _catalogue(download)
    by_id = catalogue.groupby(["ptid", "image"]).first()
    listed = scans[["subject", "image"]].join(by_id, on=["subject", "image"])
    scans["day"] = scans["day"].fillna(listed["date"])
    scans["tracer"] = listed["tracer"].where(scans["modality"] == "pet").fillna(scans["tracer"])

    # A processed image has an id of its own, so its scanner is that of the day's original.
    originals = catalogue.rename(columns={"ptid": "subject", "date": "day"})
    same_day = on_that_day(scans, originals, "scanner", "modality")
    scans["scanner"] = listed["scanner"].fillna(same_day)

    undated = scans["day"].isna()
    scans = found.drop(scans, undated, "path", "neither its folder nor a table dates the image")
    unknown = (scans["modality"] == "pet") & scans["tracer"].isna()
    scans = found.drop(scans, unknown, "path", "the PET's tracer is unknown")
    return best_series(scans, close_together(scans, layout.windows.same_visit), layout, found)


def _catalogue(download: Download) -> pd.DataFrame:
    """Return what the archive's tables say of each image id."""
    table = stacked([download.table(name) for name in _CATALOGUES])
    for ours, theirs in _PROTOCOL.items():
        stated = table["protocol"].str.extract(rf"(?:^|;)\s*{theirs}=([^;]+)")[0]
        table[ours] = table[ours].astype("string").fillna(stated)
    table["tracer"] = each(table["tracer"], known_tracer, "string")
    pet = table["tracer"].notna() | table["modality"].str.upper().isin(["PET", "PT"])
    return table.assign(
        image=table["image"].str.removeprefix("I"),
        modality=pet.map({True: "pet", False: "mri"}).astype("string"),
        scanner=scanner_names(table),
    )[["ptid", "image", "date", "tracer", "modality", "scanner"]]
