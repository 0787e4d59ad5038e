"""The audit both ways, from a cohort to its models and from a model to its agreements."""

from collections import Counter
from dataclasses import dataclass

from pydantic import ValidationError

from cingulum.records.errors import InputError
from cingulum.records.keys import content_key
from cingulum.records.lineage import CohortRef, Lineage
from cingulum.registry import log
from cingulum.registry.log import Entry
from cingulum.registry.provenance import Trace, lineages, traces
from cingulum.registry.terms import binding_ids
from cingulum.registry.verification import read_entries
from cingulum.store.results import Result
from cingulum.store.sources import absolute, filesystem
from cingulum.store.workspace import Workspace
from cingulum.workflows.cohorts import Location
from cingulum.workflows.licences import GrantRecord

_DESCRIPTION = "model.json"


@dataclass(frozen=True)
class Usage:
    """How often the gate gave one answer to one user about a cohort."""

    user: str
    project: str | None
    action: str
    answer: str  # permitted, refused or left out
    times: int


@dataclass(frozen=True)
class CohortAudit:
    """Everything made from any version of a cohort, and who asked for it."""

    cohort: str
    results: list[Trace]
    usage: list[Usage]


@dataclass(frozen=True)
class Source:
    """A cohort behind a model, and the grants under which the gate let it through."""

    cohort: CohortRef
    licences: list[str]
    grants: list[GrantRecord]


@dataclass(frozen=True)
class ModelAudit:
    """What a result was made from. `exact` is False where the log never names its lineage: the
    grants are then all that its cohorts were ever admitted under."""

    result: Trace
    sources: list[Source]
    exact: bool
    withdrawn: int  # people behind it who have withdrawn since


def audit_log(
    *, against: Location | None = None, workspace: Location | Workspace | None = None
) -> list[Entry]:
    """Return the verified log. It must continue `against`, an earlier export, if one is given."""
    workspace = Workspace.open(workspace)
    entries = read_entries(workspace, _read_export(absolute(against)) if against else ())
    if not entries:
        raise InputError(f"{workspace.uri} has no audit log. Is it the right workspace?")
    return entries


def audit_cohort(name: str, *, workspace: Location | Workspace | None = None) -> CohortAudit:
    workspace = Workspace.open(workspace)
    name = log.read_state(workspace).cohort(name).ref.name
    uses: Counter[tuple[str, str | None, str, str]] = Counter()
    for entry in read_entries(workspace):
        details = entry.details
        asked = any(cohort["name"] == name for cohort in details.get("cohorts", ()))
        if asked or name.lower() in map(str.lower, _left_out(entry)):
            answer = entry.event if asked else "left out"
            uses[entry.user, details.get("project"), details["action"], answer] += 1
    results = traces(workspace, lambda lineage: any(ref.name == name for ref in lineage.cohorts))
    return CohortAudit(name, results, [Usage(*use, times) for use, times in uses.items()])


def audit_model(model: Location, *, workspace: Location | Workspace | None = None) -> ModelAudit:
    """Audit a result, named by a path in it, a copy of its model, or its or its lineage's key."""
    workspace = Workspace.open(workspace)
    result, lineage = _find(workspace, str(model))
    permits = [entry.details for entry in read_entries(workspace) if entry.event == "permitted"]
    key, state = lineage.key, log.read_state(workspace)
    own = [permit for permit in permits if permit.get("lineage") == key]
    sources = []
    for ref in lineage.cohorts:
        names = dict.fromkeys(
            grant
            for permit in own or permits
            for cohort in permit["cohorts"]
            if (cohort["name"], cohort["version"]) == (ref.name, ref.version)
            for grant in cohort["grants"]
        )
        grants = [GrantRecord.of(state, name) for name in names]
        sources.append(Source(ref, binding_ids(state, ref), grants))
    people = set().union(*lineage.people.values())
    withdrawn = sum(content_key(person) in state.withdrawn for person in people)
    return ModelAudit(Trace.of(result, lineage), sources, bool(own), withdrawn)


def describe(entry: Entry) -> str:
    """Return an entry's details in a line."""
    d = entry.details
    match entry.event:
        case "cohort added":
            studies = "".join(f", {n} {study} ids" for study, n in d["studies"].items())
            return "{name}@{version}, licence {licence}".format(**d["ref"]) + studies
        case "licence added":
            return str(d["id"])
        case "granted":
            return d["grant"] + " for {project} until {expires}".format(**d["terms"])
        case "revoked":
            return f"{d['grant']} {d['reason']}"
        case "permitted":
            used = [" ".join([f"{c['name']}@{c['version']}", *c["grants"]]) for c in d["cohorts"]]
            return f"{d['action']}: " + ", ".join(used + [f"without {n}" for n in d["left_out"]])
        case "refused":
            return f"{d['action']}: {' '.join(d['reasons'])}"
    return f"a person of {d['cohort']} ({d['keys'][0]})"


def _left_out(entry: Entry) -> dict[str, str]:
    return entry.details["left_out"] if entry.event == "permitted" else {}


def _find(workspace: Workspace, model: str) -> tuple[Result, Lineage]:
    place, every = Workspace(absolute(model)), lineages(workspace)
    if place.exists(_DESCRIPTION):  # It holds the weights' hash, so it identifies a copy too.
        description, stored = place.read(_DESCRIPTION), f"model/{_DESCRIPTION}"
        every = [pair for pair in every if pair[0].folder.exists(stored)]
        found = [pair for pair in every if pair[0].folder.read(stored) == description]
    else:
        found = [pair for pair in every if pair[0].key in model.split("/")]
        found = found or [pair for pair in every if pair[1].key == model]
    if not found:
        raise InputError(
            f"{workspace.uri} has no result {model}. Give a model's folder, a path inside results/ "
            "or a key, and the workspace that the model was trained in."
        )
    return found[0]


def _read_export(uri: str) -> list[Entry]:
    try:
        with filesystem(uri) as fs:
            lines = fs.cat_file(uri).decode("utf-8-sig").splitlines()
        entries = [Entry.model_validate_json(line) for line in lines if line.strip()]
    except (FileNotFoundError, UnicodeError, ValidationError):
        entries = []
    if not entries:
        raise InputError(f"Cannot read {uri}. Name a file that `cingulum audit export` wrote.")
    return entries
