"""The people of one fold or transfer, with the volumes that the study preprocessed once."""

from dataclasses import replace

from cingulum.records.visits import MODALITIES
from cingulum.workflows.people import People
from cingulum.workflows.preprocess import Preprocessed

_IDS = ["person", "cohort", "visit"]
_MADE = [f"{modality}_{part}" for modality in MODALITIES for part in ("volume", "digest")]


def with_volumes(people: People, prepared: Preprocessed) -> tuple[People, Preprocessed]:
    """Give a partition's visits their volumes, and keep the test visits that have an MRI.

    A row that reads MRI alone then has the test people and index visits of the main job.
    """
    made = prepared.visits[[*_IDS, *_MADE]]
    visits = people.visits.merge(made, on=_IDS, how="left", validate="one_to_one")
    has_mri, tested = visits["mri_volume"].notna(), visits["split"].isin(("test", "external"))
    dropped = tested & ~has_mri & visits["pet_volume"].notna()
    if dropped.any() and has_mri[visits["split"] == "train"].any():
        visits = visits[~dropped].reset_index(drop=True)
        note = (
            "A study scores visits with a usable MRI, so that its rows have the same people. "
            "Test visits with PET alone are left out."
        )
        people = replace(people, notes=[*people.notes, note])
    return people, replace(prepared, visits=visits)
