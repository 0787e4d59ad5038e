"""Whether a scan is used: the automatic checks, and what people have ruled over them."""

import json
import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import pandas as pd

from cingulum.records.lineage import CohortRef, Lineage
from cingulum.registry.log import current_user
from cingulum.store.listing import in_threads
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace

Decision = Literal["accept", "reject"]
Status = Literal["passed", "accepted", "failed", "rejected"]
IN_USE = ("passed", "accepted")
_STAGE = "overrule"


class Ruling(NamedTuple):
    """One person's decision on one scan."""

    person: str
    scan: str  # follows the image's bytes
    inputs: str  # follows all that it was prepared from: sidecar, mask, MRI
    reasons: str  # JSON: the kinds of problem that it had at the time
    decision: Decision
    who: str
    why: str
    when: str


class Verdict(NamedTuple):
    status: Status
    ruling: str = ""  # who decided and why, for people to read


def reason(problem: str) -> str:
    """Return the kind of a problem: its opening words, without the details of any one scan."""
    opening = re.split(r"[:(]|\.\s|\.$", problem, maxsplit=1)[0]
    return re.sub(r"\b\d[\d.,]*\b", "N", opening).strip()


def reasons(problems: str) -> set[str]:
    """Return the kinds in a JSON list of problems."""
    return {reason(problem) for problem in json.loads(problems)}


def judge(scan: Mapping[str, Any], rulings: Mapping[str, Sequence[Ruling]]) -> Verdict:
    """Decide on a row of the scan table.

    A rejection holds for as long as the image is the same. An acceptance covers what the person
    saw: it lapses with another sidecar, mask or MRI, or when a new kind of problem turns up.
    """
    found = reasons(scan["problems"])
    automatic: Status = "failed" if found else "passed"
    latest = rulings.get(scan["scan"])
    if not latest:
        return Verdict(automatic)
    told = f"by {latest[0].who} on {latest[0].when[:10]}: {latest[0].why}"
    if latest[0].decision == "reject":
        return Verdict("rejected", f"Rejected {told}")
    seen = any(r.inputs == scan["inputs"] and found <= set(json.loads(r.reasons)) for r in latest)
    if not found or (seen and scan["digest"]):
        return Verdict("accepted", f"Accepted {told}")
    return Verdict(automatic, f"Its inputs or problems have changed since it was accepted {told}")


def read_rulings(workspace: Workspace) -> dict[str, list[Ruling]]:
    """Return, by scan, the latest decision on it: an entry for each way it was prepared."""

    def read(key: str) -> "pd.DataFrame | None":
        try:
            return Result(workspace, _STAGE, key).folder.read_table("rulings.parquet")
        except FileNotFoundError:  # the command was interrupted before it decided anything
            return None

    rulings: dict[str, list[Ruling]] = {}
    for table in in_threads(read, workspace.children(f"results/{_STAGE}")):
        decided: dict[str, list[Ruling]] = {}
        for row in () if table is None else table.to_dict("records"):
            decided.setdefault(row["scan"], []).append(Ruling(**row))
        rulings |= decided
    return rulings


def record_rulings(
    workspace: Workspace,
    scans: Iterable[Mapping[str, Any]],
    cohorts: Iterable[CohortRef],
    decision: Decision,
    why: str,
) -> None:
    """Add a decision on rows of the scan table. Earlier decisions stay on record."""
    when = datetime.now(UTC).isoformat(timespec="seconds")
    rows = {
        Ruling(
            person=scan["person"],
            scan=scan["scan"],
            inputs=scan["inputs"],
            reasons=json.dumps(sorted(reasons(scan["problems"]))),
            decision=decision,
            who=current_user(),
            why=why,
            when=when,
        )
        for scan in scans
    }
    # Counting orders the decisions even where two machines disagree about the time.
    earlier = workspace.children(f"results/{_STAGE}")
    number = int(earlier[-1].partition("-")[0]) + 1 if earlier else 1
    result = Result(workspace, _STAGE, f"{number:08d}-{uuid.uuid4().hex[:8]}")
    result.begin(Lineage(cohorts=tuple(cohorts)))
    result.folder.write_table("rulings.parquet", pd.DataFrame(sorted(rows)))
    result.finish({"decision": decision, "scans": len({row.scan for row in rows})})
