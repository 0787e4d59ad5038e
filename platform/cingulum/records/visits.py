"""The visit table: what every cohort reader gives and every later stage reads.

It has one row per visit. A rescan is a further row with the same `days`, and a row without images
is a clinical visit. Missing text is `pd.NA` and missing numbers are NaN. Columns beyond `COLUMNS`
are the cohort's own, as `float64` or `string`, and can serve as covariates or targets.
"""

from typing import Literal

Modality = Literal["mri", "pet"]
MODALITIES: tuple[Modality, ...] = ("mri", "pet")
DIAGNOSES = ("CN", "MCI", "AD")
DAYS_PER_MONTH = 365.25 / 12

CHALLENGE_DATE = "2018-01-01"  # from which TADPOLE's forecasts run
CALENDAR = "days_to_2018"  # in ADNI and TADPOLE: that date, counted as `days` is
FORECAST_CEILINGS = {"adas13": 85.0, "ventricles_icv": 1.0}  # the columns that TADPOLE forecasts

COLUMNS = {
    "cohort": "string",  # the name that it was registered under
    "subject": "string",  # the id as the cohort writes it
    "person": "string",  # one identity across cohorts, such as "adni:123"
    "visit": "string",  # unique within the cohort
    "days": "float64",  # from the subject's first visit to the scan, or to a clinical visit
    "site": "string",  # never missing: the cohort's name where it gives none
    "scanner": "string",  # of the MRI; never missing: the site where the cohort gives none
    "pet_scanner": "string",  # never missing: `scanner` where the cohort gives none
    "age": "float64",  # years, at this visit
    "sex": "string",  # F or M
    "diagnosis": "string",  # one of DIAGNOSES, at this visit
    "mri": "string",  # absolute path or s3:// URI of a T1 file or DICOM folder
    "mask": "string",  # likewise: the user's own brain mask for that T1
    "pet": "string",  # likewise
    "tracer": "string",  # canonical name, see `records.tracers`
    "space": "string",  # "native", or "mni" for scans that are registered already (PET in SUVR)
    "event": "float64",  # on MCI visits with follow-up: 1 if Alzheimer's dementia followed, else 0
    "months_to_event": "float64",  # from this visit to that diagnosis, or to censoring
    "censored_by": "string",  # where `event` is 0: "last visit", "death" or "other dementia"
}
