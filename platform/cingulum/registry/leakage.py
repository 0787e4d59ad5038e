"""Checks that no test person has reached anything that was fitted or chosen."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from cingulum.records.errors import Refusal
from cingulum.records.lineage import Lineage
from cingulum.records.visits import MODALITIES

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 5


def fitted_people(lineage: Lineage) -> dict[str, tuple[str, ...]]:
    """Return the people by role, for every role that fits or chooses something."""
    return {role: people for role, people in lineage.people.items() if role != "scoring"}


def refuse_leakage(lineage: Lineage, test_people: Iterable[str]) -> None:
    """Raise `Refusal` if any of `test_people` helped to fit or choose the model of `lineage`."""
    test = set(test_people)
    leaks = [
        f"{len(seen)} in {role} ({_some(seen)})"
        for role, people in fitted_people(lineage).items()
        if (seen := sorted(test.intersection(people)))
    ]
    if leaks:
        raise Refusal(
            f"Leakage: the model has already seen test people: {'; '.join(leaks)}. Their scores "
            "would be too good. Use the cohorts and split of the run that made the checkpoint or "
            "the searched settings, test on another cohort, or train afresh without those."
        )


def refuse_overlap(external: "pd.DataFrame", fitted: Iterable[str]) -> None:
    """Raise `Refusal` if the visits of external cohorts hold any of the `fitted` people."""
    shared = external[external["person"].isin(set(fitted))]
    if len(shared):
        raise Refusal(
            f"Leakage: people of the external cohort {', '.join(sorted(set(shared['cohort'])))} "
            f"are also trained or validated on ({_some(sorted(set(shared['person'])))}). Remove "
            "them from one of the cohorts, or give both `role: train`."
        )


def refuse_duplicates(visits: "pd.DataFrame") -> None:
    """Raise `Refusal` if two people have the same file or, once preprocessed, the same voxels."""
    twins = []
    for column in scan_columns(visits):
        scans = visits.dropna(subset=column).drop_duplicates([column, "person"])
        for _, same in scans[scans.duplicated(column, keep=False)].groupby(column):
            owners = (f"{row.subject} of {row.cohort}" for row in same.itertuples())
            twins.append(f"{column[:3].upper()} of {' = '.join(owners)}")
    twins = list(dict.fromkeys(twins))
    if twins:
        raise Refusal(
            f"Leakage: the same image appears under different ids ({_some(twins)}), so one person "
            "could be both trained and tested on. Correct the ids or remove one copy, and add the "
            "cohort again."
        )


def refuse_same_scans(seen: "pd.DataFrame", tested: "pd.DataFrame") -> None:
    """Raise `Refusal` if a `scan` (a path or a digest) of a tested `person` is among those seen."""
    pairs = tested.dropna().merge(seen.dropna(), on="scan", suffixes=("", "_seen"))
    twins = sorted({f"{row.person} as {row.person_seen}" for row in pairs.itertuples()})
    if twins:
        raise Refusal(
            f"Leakage: the model has already seen images of test people under other ids "
            f"({_some(twins)}). Test on other people, or train afresh without the checkpoint."
        )


def scan_columns(visits: "pd.DataFrame") -> list[str]:
    """Return the columns that identify an image: its path, and its digest if there is one."""
    return [c for modality in MODALITIES for c in (modality, f"{modality}_digest") if c in visits]


def _some(items: list[str]) -> str:
    more = f" and {len(items) - _SHOWN} more" if len(items) > _SHOWN else ""
    return ", ".join(items[:_SHOWN]) + more
