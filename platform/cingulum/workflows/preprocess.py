"""The preprocessing stage: from a table of raw scans to stored volumes, each with a verdict."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cingulum.imaging.settings import PreprocessSettings
from cingulum.records.errors import InputError
from cingulum.records.lineage import CohortRef, Lineage
from cingulum.records.mapper import Mapper
from cingulum.records.progress import say
from cingulum.records.visits import MODALITIES
from cingulum.store.fingerprints import Unusable
from cingulum.store.leases import holding
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows.exclusions import BY_A_USER, excessive_failures, summarise
from cingulum.workflows.quality_page import QualityPage
from cingulum.workflows.quality_settings import QualitySettings
from cingulum.workflows.scan_index import COLUMNS, RECORD, update_index
from cingulum.workflows.scan_making import VOLUME, Record, make_scans, stored_records
from cingulum.workflows.scan_plan import Planned, Scan, plan_scans
from cingulum.workflows.verdicts import IN_USE, judge, read_rulings

_VERSION = 1


@dataclass(frozen=True)
class Preprocessed:
    """The visits with `mri_volume`, `pet_volume`, `mri_digest` and `pet_digest`, and their QC."""

    visits: pd.DataFrame
    result: Result
    summary: dict[str, Any]
    quality_page: QualityPage

    @property
    def page(self) -> str:
        return self.quality_page.path

    def show_harmonisation(self, profiles: pd.DataFrame) -> None:
        """Complete the page with each site's intensities, from `Harmonised.profiles`."""
        self.quality_page.write(profiles)


def preprocess_visits(
    workspace: Workspace,
    visits: pd.DataFrame,
    cohorts: Sequence[CohortRef],
    settings: PreprocessSettings,
    quality: QualitySettings,
    mapper: Mapper,
    *,
    participant_level: bool,
) -> Preprocessed:
    """Prepare every scan that the workspace lacks, judge all of them, and write the QC page.

    The result's key follows the cohorts and the volume that each visit gets, so it changes with a
    source, a setting or a verdict. Without `participant_level`, neither the page nor the summary
    holds anything about one person. Raises `InputError` if too many scans fail.
    """
    plan = plan_scans(workspace, visits, settings, mapper)
    scans = _scan_table(visits, _carry_out(workspace, plan, cohorts, settings, mapper))
    if scans.empty:
        raise InputError(
            "No visit has an MRI or a PET. Check the cohort with `cingulum cohort show`."
        )
    update_index(workspace, cohorts, scans)

    used = scans["status"].isin(IN_USE)
    volumes = scans.assign(volume=scans["name"] + VOLUME)[used]
    visits = visits.copy()
    for modality in MODALITIES:
        rows = volumes[volumes["modality"] == modality].set_index("row").reindex(range(len(visits)))
        for column in ("volume", "digest"):
            visits[f"{modality}_{column}"] = rows[column].astype("string").array

    lineage = Lineage() | Lineage(cohorts=tuple(cohorts))
    outcome = scans[["cohort", "visit", "name"]].assign(used=used).to_numpy().tolist()
    result = Result.of(workspace, "preprocess", _VERSION, lineage, sorted(outcome))
    summary = summarise(scans, participant_level=participant_level)
    excess = excessive_failures(scans, quality.max_failure_share)
    page = QualityPage(result, lineage, scans, excess, participant_level)
    page.write()
    if excess:
        reason, count = next(r for r in summary["by_reason"].items() if r[0] != BY_A_USER)
        raise InputError(
            f"Quality control set aside {' and '.join(excess)}, more than the "
            f"{100 * quality.max_failure_share:g}% allowed. Commonest reason: {reason} ({count}). "
            f"Look at {page.scans_path}, then mend the files, settle each scan with "
            "`cingulum qc accept` or `cingulum qc reject`, or raise `quality.max_failure_share`."
        )
    result.finish(summary)
    if summary["set_aside"]:
        say(f"Set aside {summary['set_aside']} of {summary['scans']} scans. See {page.scans_path}")
    return Preprocessed(visits, result, summary, page)


def _carry_out(
    workspace: Workspace,
    plan: Sequence[Planned],
    cohorts: Sequence[CohortRef],
    settings: PreprocessSettings,
    mapper: Mapper,
) -> list[dict[str, Any]]:
    """Make what is missing, and describe the scans that count for each row.

    A PET reaches the template through its MRI, and would inherit that scan's faults. So where the
    MRI is set aside, the PET is prepared alone and judged on its own.
    """
    possible = [scan for row in plan for scan in row if isinstance(scan, Scan)]
    records = stored_records(workspace, possible, {cohort.name for cohort in cohorts})
    rulings = read_rulings(workspace)

    def describe(scan: Scan | Unusable) -> Record:
        if isinstance(scan, Unusable):
            row = {"scan": "", "inputs": "", "name": "", **RECORD}
            row["problems"] = json.dumps([scan.reason])
        else:
            row = {"scan": scan.id, "inputs": scan.inputs, "name": scan.name, **records[scan.name]}
        row["status"], row["ruling"] = judge(row, rulings)
        return row

    def pet_of(row: Planned) -> Scan | Unusable | None:
        if not (row.pet_by_mri and isinstance(row.mri, Scan)):
            return row.pet_alone
        if row.mri.name not in records or describe(row.mri)["status"] in IN_USE:
            return row.pet_by_mri
        # Next to an MRI that fails its checks, a PET has been registered on its own already.
        made = records.get(row.pet_by_mri.name, RECORD)
        on_its_own = records[row.mri.name]["problems"] != "[]" and not _through_mri(made)
        return row.pet_by_mri if on_its_own else row.pet_alone

    def alone(row: Planned, pet: Scan | Unusable | None) -> bool:
        if row.mri is None or not isinstance(pet, Scan):
            return False
        return pet is row.pet_alone or describe(row.mri)["problems"] != "[]"

    while True:  # a second round makes the PETs whose MRI the first one set aside
        chosen = [(row.mri, pet_of(row)) for row in plan]
        missing = [
            (mri if isinstance(mri, Scan) and "mri" in scan.files else None, scan)
            for mri, pet in chosen
            for scan in (mri, pet)
            if isinstance(scan, Scan) and scan.name not in records
        ]
        if not missing:
            break
        # The same job twice takes turns. The second then finds each scan made.
        with holding(Result.of(workspace, "scans", sorted(scan.name for scan in possible))):
            records |= make_scans(workspace, missing, settings, mapper)

    return [
        {"row": at, "modality": modality, "alone": without_mri, **describe(scan)}
        for at, (row, (mri, pet)) in enumerate(zip(plan, chosen, strict=True))
        for modality, scan, without_mri in (("mri", mri, False), ("pet", pet, alone(row, pet)))
        if scan is not None
    ]


def _through_mri(record: Record) -> bool:
    return bool(json.loads(record["measures"]).get("through_mri"))


def _scan_table(visits: pd.DataFrame, described: list[dict[str, Any]]) -> pd.DataFrame:
    """Join what is known of each scan with what its visit says."""
    scans = pd.DataFrame(described)
    if scans.empty:
        return scans
    rows = visits.iloc[scans["row"]].reset_index(drop=True)
    for column in ("cohort", "person", "subject", "visit", "site", "diagnosis", "tracer"):
        scans[column] = rows[column].astype("string").fillna("unknown").astype(object)
    is_pet = scans["modality"] == "pet"
    scans["source"] = rows["pet"].astype(object).where(is_pet, rows["mri"].astype(object))
    theirs = rows.get("suvr", pd.Series(index=rows.index, dtype=float))
    scans["cohort_suvr"] = pd.to_numeric(theirs, errors="coerce").astype(float).where(is_pet)
    shown = ("row", "site", "diagnosis", "tracer", "cohort_suvr", "status", "ruling")
    return scans[[*COLUMNS, *shown]]
