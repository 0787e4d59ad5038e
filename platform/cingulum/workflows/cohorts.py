"""Adding, listing, showing and exporting cohorts."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cingulum.records.documents import did_you_mean, parse
from cingulum.records.errors import InputError, Refusal
from cingulum.records.keys import content_key
from cingulum.records.lineage import CohortRef
from cingulum.records.progress import say
from cingulum.registry import log
from cingulum.registry.cohorts import (
    LEFT_OUT,
    SUMMARY,
    VISITS,
    Cohort,
    cohort_folder,
    count_visits,
    spelled_as_before,
    table_digest,
    without_withdrawn,
)
from cingulum.registry.gate import admit, admit_storage
from cingulum.registry.licences import NAME, UNKNOWN
from cingulum.registry.settings import CohortChoice, Use
from cingulum.registry.state import CohortRecord, State
from cingulum.registry.terms import record_binding
from cingulum.store.sources import Location, absolute
from cingulum.store.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class CohortSummary:
    """Counts of one version of a cohort. `notes` and `left_out` name subjects, and are gated."""

    record: CohortRecord
    licences: list[str]  # all that bind it
    versions: list[str]  # oldest first
    by_site: list[dict[str, Any]]
    by_diagnosis: list[dict[str, Any]]
    notes: list[str]
    left_out: list[dict[str, Any]]
    withheld: str | None  # the gate's refusal, where `notes` and `left_out` are not shown


def add_cohort(
    name: str,
    path: Location,
    *,
    format: str = "table",
    licence: str | None = None,
    mapping: str | None = None,
    synthetic: bool = False,
    workspace: Location | Workspace | None = None,
) -> Cohort:
    """Register a download as the newest version of `name`. Equal content gives an equal version.

    Without `licence` it takes that of its format, or of the known study that all its people belong
    to, or else `unknown`, which the gate denies.
    """
    from cingulum.cohorts.formats import FORMATS
    from cingulum.cohorts.read import read_cohort

    workspace, source, format = Workspace.open(workspace), absolute(path), format.lower()
    if not NAME.fullmatch(name):
        raise InputError(f"Name the cohort with up to 64 letters, digits, - and _, not {name!r}.")
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}. {did_you_mean(format, FORMATS)}")
    state = log.read_state(workspace)
    if name.lower() in state.cohorts:
        name = state.cohort(name).ref.name
    chosen = state.licence(licence).id if licence else FORMATS[format].licence

    reading = read_cohort(name, source, format, mapping)
    visits = spelled_as_before(workspace, (r.ref for r in state.records), reading.visits)
    visits = without_withdrawn(visits, state.withdrawn)
    gone = set(reading.visits["subject"]) - set(visits["subject"])
    left_out = reading.left_out[~reading.left_out["subject"].isin(gone)]
    counts, studies = count_visits(visits), _studies(state, visits)
    whole = [study for study, people in studies.items() if people == counts["people"]]
    chosen = chosen or ("open" if synthetic else next(iter(whole), UNKNOWN))
    version = content_key(table_digest(visits), chosen, synthetic)[:12]
    ref = CohortRef(name=name, version=version, licence=chosen, synthetic=synthetic)
    record = CohortRecord(
        ref=ref,
        format=format,
        source=source,
        counts=counts,
        studies=studies,
        left_out=len(left_out),
    )

    admit_storage(workspace, state, record)
    _store(cohort_folder(workspace, ref), visits, left_out, reading.notes)
    if state.cohorts.get(name.lower(), [None])[-1] != record:
        log.append(workspace, lambda _: ("cohort added", record.model_dump(mode="json")))
    for note in [*reading.notes, *_remarks(state, record, len(gone))]:
        say(note)
    return Cohort(ref, visits)


def list_cohorts(*, workspace: Location | Workspace | None = None) -> list[CohortRecord]:
    """Return the newest version of each cohort."""
    cohorts = log.read_state(Workspace.open(workspace)).cohorts
    return [cohorts[name][-1] for name in sorted(cohorts)]


def show_cohort(
    name: str,
    *,
    version: str | None = None,
    project: str | None = None,
    purpose: str = "research",
    workspace: Location | Workspace | None = None,
) -> CohortSummary:
    """Return a cohort's counts as it was added and, where the gate permits, what was left out."""
    workspace = Workspace.open(workspace)
    state = log.read_state(workspace)
    record = state.cohort(name, version)
    folder = cohort_folder(workspace, record.ref)
    stored = folder.read_json(SUMMARY)
    notes, left_out, withheld = [], [], None
    try:
        cohort, _ = _admit_one(workspace, name, record.ref.version, project, purpose, "cohort show")
    except Refusal as refusal:
        withheld = str(refusal)
    else:
        rows = folder.read_table(LEFT_OUT)
        gone = set(folder.read_table(VISITS)["subject"]) - set(cohort.visits["subject"])
        notes = stored["notes"]
        left_out = rows[~rows["subject"].isin(gone)].fillna("").to_dict("records")
    return CohortSummary(
        record,
        record_binding(state, record),
        [other.ref.version for other in state.cohorts[name.lower()]],
        stored["site"],
        stored["diagnosis"],
        notes,
        left_out,
        withheld,
    )


def export_cohort(
    name: str,
    *,
    version: str | None = None,
    project: str | None = None,
    purpose: str = "research",
    workspace: Location | Workspace | None = None,
) -> "pd.DataFrame":
    """Return a row for each imaged visit, if the gate permits."""
    from cingulum.cohorts.export import export_table

    cohort, shareable = _admit_one(
        Workspace.open(workspace), name, version, project, purpose, "cohort export"
    )
    if not shareable:
        say(f"This table is participant-level, and the terms of {name} do not allow sharing it.")
    return export_table(cohort.visits)


def _admit_one(
    workspace: Workspace,
    name: str,
    version: str | None,
    project: str | None,
    purpose: str,
    action: str,
) -> tuple[Cohort, bool]:
    use = parse(Use, {"project": project, "purpose": purpose}, action)
    choice = CohortChoice(name=name, version=version, role="external")
    admission = admit(workspace, [choice], use, action=action)
    return admission.cohorts[0], admission.terms.share_participant_level


def _studies(state: State, visits: "pd.DataFrame") -> dict[str, int]:
    """Count the people of each study that has a licence of its name, whatever the format."""
    from cingulum.cohorts.identity import study_person

    known = {name for name, licence in state.licences.items() if name in licence.studies}
    people = visits[["subject", "person"]].drop_duplicates("person").itertuples(index=False)
    found = Counter(
        study
        for subject, person in people
        for study in {name.partition(":")[0] for name in (person, study_person(subject) or "")}
        if study in known
    )
    return dict(sorted(found.items()))


def _store(
    folder: Workspace, visits: "pd.DataFrame", left_out: "pd.DataFrame", notes: list[str]
) -> None:
    summary: dict[str, Any] = {"format": 1, "notes": notes}
    for column in ("site", "diagnosis"):
        groups = visits.groupby(visits[column].fillna("none"))
        summary[column] = [{column: value, **count_visits(rows)} for value, rows in groups]
    folder.write_table(VISITS, visits)
    folder.write_table(LEFT_OUT, left_out.astype("string"))
    folder.write_json(SUMMARY, summary)


def _remarks(state: State, record: CohortRecord, withdrawn: int) -> list[str]:
    name, binding = record.ref.name, record_binding(state, record)
    covered = {s for i in binding if i in state.licences for s in state.licences[i].studies}
    remarks = [f"Left out {withdrawn} people who withdrew."] if withdrawn else []
    if record.left_out:
        remarks.append(f"Left out {record.left_out} items: `cingulum cohort show {name}` says why.")
    if record.ref.licence == UNKNOWN:
        remarks.append(
            f"The licence of {name} is unknown, so every use will be refused. Add it again with "
            "`--licence ID` (`open` if it has no restrictions)."
        )
    for study in sorted(covered.intersection(state.licences) - set(record.studies)):
        remarks.append(
            f"No id of {name} was recognised as one of {study}, so its people count as others than "
            f"that study's. If they have its ids, put `people: {study}` in a mapping file."
        )
    for study, people in record.studies.items():
        if study not in covered:
            remarks.append(
                f"Warning: {name} holds {study} ids, and you overruled that study's terms with the "
                f"licence {record.ref.licence}. The audit log records this."
            )
        elif study in binding and study != record.ref.licence:
            remarks.append(f"{people} people have {study} ids, so that licence binds {name} too.")
    return remarks
