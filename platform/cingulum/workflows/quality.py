"""Listing the verdicts on a cohort's scans, and overruling them."""

from collections.abc import Sequence

import pandas as pd

from cingulum.records.documents import parse
from cingulum.records.errors import InputError
from cingulum.records.progress import say
from cingulum.registry.cohorts import Cohort
from cingulum.registry.gate import Admission, admit
from cingulum.registry.log import read_state
from cingulum.registry.settings import CohortChoice, Use
from cingulum.store.workspace import Workspace
from cingulum.workflows.scan_index import read_index, readable
from cingulum.workflows.verdicts import IN_USE, Decision, judge, read_rulings, record_rulings

_LONGEST_WHY = 1000


def list_scans(
    cohort: str,
    *,
    set_aside: bool = False,
    project: str | None = None,
    purpose: str = "research",
    workspace: Workspace | str | None = None,
) -> pd.DataFrame:
    """Return a cohort's scans as last prepared, worst first, with the verdicts that hold now."""
    workspace = Workspace.open(workspace)
    admission = _admit(workspace, [cohort], project, purpose, "qc list")
    if not admission.terms.share_participant_level:
        say(f"This list is participant-level, and the terms of {cohort} do not allow sharing it.")
    scans = _latest(workspace, admission.cohorts[0])
    if scans.empty:
        raise InputError(f"No scan of {cohort} has been preprocessed. Run a job on it first.")
    rulings = read_rulings(workspace)
    verdicts = pd.DataFrame([judge(scan, rulings) for scan in scans.to_dict("records")])
    scans = scans.join(verdicts)
    return readable(scans[~scans["status"].isin(IN_USE)] if set_aside else scans, workspace)


def overrule(
    decision: Decision,
    scans: Sequence[str],
    why: str,
    *,
    project: str | None = None,
    purpose: str = "research",
    workspace: Workspace | str | None = None,
) -> list[str]:
    """Accept or reject scans from the next run on, all or none of them. Return their ids."""
    workspace = Workspace.open(workspace)
    why = " ".join(why.split())
    if not 0 < len(why) <= _LONGEST_WHY:
        raise InputError(f"Say why with --why, in at most {_LONGEST_WHY:,} characters.")
    ids = list(dict.fromkeys(scan.strip().lower() for scan in scans))
    if not ids or not all(ids):
        raise InputError("Name each scan by its id, which the QC page and `cingulum qc list` give.")
    names = [versions[-1].ref.name for versions in read_state(workspace).cohorts.values()]
    names = [name for name in names if read_index(workspace, name)["scan"].isin(ids).any()]
    cohorts = _admit(workspace, names, project, purpose, f"qc {decision}").cohorts if names else []
    rows = [row for c in cohorts for row in _latest(workspace, c).to_dict("records")]
    rows = [row for row in rows if row["scan"] in ids]
    if unknown := sorted(set(ids) - {row["scan"] for row in rows}):
        raise InputError(
            f"No current scan has the id {', '.join(unknown)}. An id changes with its file: "
            "take it from `cingulum qc list COHORT`."
        )
    empty = sorted(set(ids) - {row["scan"] for row in rows if row["digest"]})
    if decision == "accept" and empty:
        raise InputError(
            f"There is nothing to accept in {', '.join(empty)}: no volume could be made. "
            "Replace the file, or reject the scan."
        )
    record_rulings(workspace, rows, [cohort.ref for cohort in cohorts], decision, why)
    return ids


def _admit(
    workspace: Workspace, names: list[str], project: str | None, purpose: str, action: str
) -> Admission:
    """Nothing is trained here, so cohorts that are for testing only are welcome."""
    several = len(names) > 1  # of cohorts that share a scan, leave for one is enough
    choices = [CohortChoice(name=name, role="external", optional=several) for name in names]
    use = parse(Use, {"project": project, "purpose": purpose}, action)
    return admit(workspace, choices, use, action=action)


def _latest(workspace: Workspace, cohort: Cohort) -> pd.DataFrame:
    """Return the index's latest row for each scan of the visits that the gate let through."""
    index = read_index(workspace, cohort.ref.name)
    index = index.drop_duplicates(["visit", "modality"], keep="last")
    visits = cohort.visits.melt(["person", "visit"], ["mri", "pet"], "modality", "_file").dropna()
    keys = ["person", "visit", "modality"]
    return index.merge(visits[keys].astype(object), on=keys)
