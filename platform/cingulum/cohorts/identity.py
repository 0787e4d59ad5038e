"""One identity for a person, in whichever cohort and spelling they appear."""

import re

import pandas as pd

from cingulum.records.cells import each

# Per study: the ids that name it, and those that are its own only when the study is known.
_STUDIES = {
    "adni": (r"(?:adni_?)?\d{3}_?s_?(\d{4,5})|adni_?(\d+)", r"(\d+)(?:\.0)?"),
    "aibl": (r"aibl_?(\d+)", r"(\d+)(?:\.0)?"),
    "oasis3": (r"oas(3\d{4})", r"(3\d{4})"),
    "miriad": (r"miriad_?(\d+)(?:_?(?:ad|hc)_?[fm])?", r"(\d+)"),
}


def study_person(subject: str, study: str | None = None) -> str | None:
    """Return `adni:9001` for `999_S_9001` or `sub-ADNI999S9001`, and so on; else None.

    A bare number names a person only within a given `study`.
    """
    plain = subject.lower().removeprefix("sub-")
    for name, (named, bare) in _STUDIES.items():
        if study in (None, name) and (
            match := re.fullmatch(f"{named}|{bare}" if study else named, plain)
        ):
            return f"{name}:{int(match[match.lastindex or 0])}"
    return None


def persons(subjects: pd.Series, cohort: str, namespace: str | None = None) -> pd.Series:
    """Return `namespace:id` for each subject, with one spelling for a known study's ids.

    An id that names its study belongs to it, and any other to the `namespace`, or else the cohort.
    """
    space = namespace or cohort
    study = "adni" if space.lower() == "tadpole" else space.lower()
    known = study in _STUDIES

    def person(subject: str) -> str:
        return (
            (known and study_person(subject, study))
            or study_person(subject)
            or f"{study if known else space}:{subject.removeprefix('sub-')}"
        )

    return each(subjects, person, "string")


def stated_person(text: str) -> str:
    """Return the identity that a `person` cell states. Equal cells are one person everywhere."""
    namespace, colon, subject = text.partition(":")
    if colon:
        return (namespace.lower() in _STUDIES and study_person(subject, namespace.lower())) or text
    return study_person(text) or f"person:{text}"
