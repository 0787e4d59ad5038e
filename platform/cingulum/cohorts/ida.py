"""Images as the LONI Image and Data Archive lays them out, for ADNI and AIBL.

The layout is `<subject>/<description>/<date and time>/<id>/`, holding NIfTI or DICOM files.
"""

import re

import pandas as pd

from cingulum.cohorts.columns import day_numbers, matched
from cingulum.cohorts.download import Download
from cingulum.cohorts.series import says

_FOLDER = re.compile(
    r"(?:^|/)(?P<subject>\d{3}_S_\d+|\d+)/(?P<description>[^/]+)/"
    r"(?P<date>\d{4}-\d\d-\d\d)[^/]*/(?:I(?P<image>\d+)|[^/]+)$"
)
_FILE = re.compile(
    r"(?:ADNI|AIBL)_(?P<subject>\d{3}_S_\d+|\d+)_(?P<modality>MR|PT)_(?P<description>.*?)"
    r"(?:_(?:br|br_raw)?_?\d{8,}.*)?_I(?P<image>\d+)\.",
    re.IGNORECASE,
)
_VOLUME = (".nii", ".nii.gz", ".hdr", ".mgz")
_OTHER_FORMATS = (".v", ".i", ".i.hdr", ".mnc")


def ida_series(download: Download) -> pd.DataFrame:
    """Return each T1 and PET series: `subject`, `day`, `image` id, `description`, `modality`,
    `path`, and the `tracer` if the description names one.

    The day is the folder's, since the time in a file's name is that of its processing.
    """
    series, strays = {}, []
    for file in download.files:
        folder, _, name = file.rpartition("/")
        volume = name.lower().endswith(_VOLUME + _OTHER_FORMATS)
        path = file if volume else folder
        if path in series or not (
            volume or name.lower().endswith((".dcm", ".ima")) or "." not in name
        ):
            continue
        parts = [
            match.groupdict() for match in (_FILE.match(name), _FOLDER.search(folder)) if match
        ]
        if parts:
            series[path] = {k: v for part in parts for k, v in part.items() if v is not None}
        elif volume:
            strays.append(download.uri(file))

    columns = ["subject", "description", "date", "image", "modality"]
    scans = pd.DataFrame(list(series.values()), columns=columns, dtype="string")
    scans["path"] = pd.array([download.uri(path) for path in series], dtype="string")
    scans["day"] = day_numbers(pd.to_datetime(scans.pop("date"), format="ISO8601", errors="coerce"))
    found, patterns = download.found, download.layout.series
    unnamed = pd.Series(strays, dtype="string")
    found.leave_out(unnamed.str[:0], unnamed, "the image's folder and name give no subject")

    stated = scans["modality"].str.upper().fillna("")
    pet = (stated == "PT") | ((stated == "") & says(scans["description"], patterns.pet))
    wanted = pet | says(scans["description"], patterns.mri)
    scans["modality"] = pet.map({True: "pet", False: "mri"}).astype("string")
    scans["tracer"] = matched("tracer", scans["description"], download.layout).where(pet)
    unwanted = ~wanted | says(scans["description"], patterns.exclude)
    scans = found.drop(scans, unwanted, "path", "the series is no T1 and no late PET")
    unreadable = scans["path"].str.lower().str.endswith(_OTHER_FORMATS)
    return found.drop(
        scans, unreadable, "path", "ECAT, Interfile and MINC need converting to NIfTI"
    )
