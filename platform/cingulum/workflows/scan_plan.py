"""What each row of a visit table asks for, named after the content of its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from cingulum.imaging.reading import companions
from cingulum.imaging.settings import VERSION, PreprocessSettings
from cingulum.records.errors import InputError
from cingulum.records.keys import content_key
from cingulum.records.mapper import Mapper
from cingulum.records.visits import Modality
from cingulum.store.fingerprints import Fingerprint, Unusable, fingerprint_all
from cingulum.store.listing import Source
from cingulum.store.volumes import person_folder
from cingulum.store.workspace import Workspace

_VERSION = 1  # of the record that is stored next to a volume
_NOT_IN_THE_NAME = {
    "mri": {"reference_mask", "reference_region", "pet_window_minutes", "partial_volume_fwhm_mm"},
    "pet": {"reference_mask"},  # which counts by its content, not by where it lies
}


@dataclass(frozen=True)
class Scan:
    """One volume to make. `scan_index.COLUMNS` explains `id`, `inputs` and `name`."""

    modality: Modality
    id: str
    inputs: str
    name: str
    files: dict[str, tuple[Source, Fingerprint]]  # by role: mri, mask, pet, reference
    tracer: str | None
    space: str


class Planned(NamedTuple):
    """The scans of one row. Which PET counts is known once the MRI has its verdict."""

    mri: Scan | Unusable | None
    pet_by_mri: Scan | None
    pet_alone: Scan | Unusable | None


def plan_scans(
    workspace: Workspace, visits: pd.DataFrame, settings: PreprocessSettings, mapper: Mapper
) -> list[Planned]:
    """Return what to make for each row. Sources are read only if they are new or were touched."""
    columns = visits[["person", "mri", "mask", "pet", "tracer", "space"]].astype(object)
    rows = columns.where(columns.notna(), None).to_dict("records")
    reference = settings.reference_mask
    for row in rows:
        row["mask"] = row["mri"] and row["mask"]
        row["reference"] = row["pet"] and reference
    uris = (row[role] for row in rows for role in ("mri", "mask", "pet", "reference"))
    sources = {uri: Source(uri, tuple(companions(uri))) for uri in dict.fromkeys(uris) if uri}
    prints = fingerprint_all(workspace, sources.values(), mapper)
    found = {uri: (source, prints[source]) for uri, source in sources.items()}
    if reference in found and isinstance(problem := found[reference][1], Unusable):
        raise InputError(f"{problem.reason}. Correct the setting `reference_mask`.")
    recipes = {
        modality: content_key(_VERSION, VERSION, settings.model_dump(exclude=unused))
        for modality, unused in _NOT_IN_THE_NAME.items()
    }
    return [_plan_row(row, found, recipes) for row in rows]


def _plan_row(row: dict[str, Any], found: Mapping[str, Any], recipes: Mapping[str, str]) -> Planned:
    folder, space = person_folder(row["person"]), row["space"] or "native"

    def scan(modality: Modality, *roles: str) -> Scan | Unusable | None:
        if not row[modality]:
            return None
        files = {role: found[row[role]] for role in (modality, *roles) if row[role]}
        for _, value in files.values():
            if isinstance(value, Unusable):
                return value
        tracer = row["tracer"] if modality == "pet" else None
        inputs = content_key(
            {role: value.whole for role, (_, value) in files.items()}, tracer, space
        )
        label = f"{modality}-{content_key(folder, files[modality][1].image)[:12]}"
        name = f"{folder}/{modality}-{content_key(inputs, recipes[modality])}"
        return Scan(modality, label, inputs, name, files, tracer, space)

    by_mri = scan("pet", "reference", "mri", "mask") if row["mri"] else None
    by_mri = by_mri if isinstance(by_mri, Scan) else None
    return Planned(scan("mri", "mask"), by_mri, scan("pet", "reference"))
