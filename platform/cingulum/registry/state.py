"""What the registry holds. It is the sum of the audit log's entries, and has no other source."""

from typing import Any

from pydantic import BaseModel

from cingulum.records.documents import did_you_mean
from cingulum.records.errors import InputError
from cingulum.records.lineage import CohortRef
from cingulum.records.settings import Settings
from cingulum.registry.licences import Grant, Licence, shipped_licences


class CohortRecord(Settings):
    """One version of a cohort, with nothing participant-level."""

    ref: CohortRef
    format: str
    source: str
    counts: dict[str, int]  # people, visits, MRI and PET scans
    left_out: int = 0  # files and rows that the reader could not use
    studies: dict[str, int] = {}  # people by the known study that they belong to  # noqa: RUF012


class State(BaseModel):
    """Cohorts, users' own licences, grants and withdrawals after some number of log entries."""

    cohorts: dict[str, list[CohortRecord]] = {}  # by lower-case name, the newest version last
    own_licences: dict[str, Licence] = {}
    grants: dict[str, Grant] = {}
    revoked: set[str] = set()  # grant ids
    withdrawn: set[str] = set()  # `content_key`s of people and their scans: the log names nobody

    def apply(self, event: str, details: dict[str, Any]) -> None:
        """Take one log entry into account. Permits, refusals and purges change nothing."""
        if event == "cohort added":
            record = CohortRecord.model_validate(details)
            name = record.ref.name.lower()
            older = [r for r in self.cohorts.get(name, []) if r.ref != record.ref]
            self.cohorts[name] = [*older, record]
        elif event == "licence added":
            self.own_licences[details["id"]] = Licence.model_validate(details)
        elif event == "granted":
            self.grants[details["grant"]] = Grant.model_validate(details["terms"])
        elif event == "revoked":
            self.revoked.add(details["grant"])
        elif event == "withdrawn":
            self.withdrawn.update(details["keys"])

    @property
    def licences(self) -> dict[str, Licence]:
        return shipped_licences() | self.own_licences

    @property
    def records(self) -> list[CohortRecord]:
        """Every version of every cohort."""
        return [record for versions in self.cohorts.values() for record in versions]

    def licence(self, name: str) -> Licence:
        if name.lower() not in self.licences:
            raise InputError(
                f"There is no licence {name!r}. {did_you_mean(name, self.licences)} "
                "Register your own with `cingulum licence add FILE`."
            )
        return self.licences[name.lower()]

    def cohort(self, name: str, version: str | None = None) -> CohortRecord:
        """Return that version of a cohort, or its newest."""
        versions = self.cohorts.get(name.lower())
        if not versions:
            raise InputError(
                f"This workspace has no cohort {name!r}. {did_you_mean(name, self.cohorts)} "
                "Register it with `cingulum cohort add`."
            )
        known = {record.ref.version: record for record in versions}
        if version is not None and version.lower() not in known:
            raise InputError(f"Cohort {name} has no version {version}. It has {', '.join(known)}.")
        return versions[-1] if version is None else known[version.lower()]

    def status(self, grant: str) -> str:
        """Return `revoked`, `expired` or `active`."""
        if grant in self.revoked:
            return "revoked"
        return "expired" if self.grants[grant].expired else "active"
