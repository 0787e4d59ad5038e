"""Listing and adding licences, and recording and revoking grants."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from cingulum.records.documents import did_you_mean, parse
from cingulum.records.errors import InputError
from cingulum.records.keys import content_key
from cingulum.registry import log
from cingulum.registry.licences import UNKNOWN, Grant, Licence, read_licence, shipped_licences
from cingulum.registry.provenance import Trace, traces
from cingulum.registry.settings import ANYWHERE
from cingulum.registry.state import State
from cingulum.registry.terms import binding_ids
from cingulum.store.sources import absolute, filesystem
from cingulum.store.workspace import Workspace
from cingulum.workflows.cohorts import Location


@dataclass(frozen=True)
class GrantRecord:
    """A grant, its id, and whether it is `active`, `expired` or `revoked`."""

    id: str
    status: str
    grant: Grant

    @classmethod
    def of(cls, state: State, name: str) -> "GrantRecord":
        return cls(name, state.status(name), state.grants[name])


def list_licences(*, workspace: Location | Workspace | None = None) -> list[Licence]:
    """Return the shipped licences and the workspace's own."""
    return list(log.read_state(Workspace.open(workspace)).licences.values())


def show_licence(name: str, *, workspace: Location | Workspace | None = None) -> Licence:
    return log.read_state(Workspace.open(workspace)).licence(name)


def add_licence(path: Location, *, workspace: Location | Workspace | None = None) -> Licence:
    """Register a licence file. It replaces the workspace's own licence of that id at once."""
    licence = read_licence(absolute(path))
    if licence.id in (UNKNOWN, *shipped_licences()):
        raise InputError(
            f"The id {licence.id} is taken. Choose another, or record how your agreement differs "
            "with `cingulum licence grant`."
        )

    def decide(state: State) -> log.Event:
        if licence.under and (licence.under == licence.id or state.licence(licence.under).under):
            raise InputError("`under` must name another licence that has permissions of its own.")
        return "licence added", licence.model_dump(mode="json")

    log.append(Workspace.open(workspace), decide)
    return licence


def list_grants(*, workspace: Location | Workspace | None = None) -> list[GrantRecord]:
    """Return every grant, oldest first."""
    state = log.read_state(Workspace.open(workspace))
    return [GrantRecord.of(state, name) for name in state.grants]


def grant_licence(
    licence: str,
    *,
    project: str,
    expires: date | str,
    agreement: Location,
    users: Sequence[str] = (),
    purposes: Sequence[str] = (),
    ethics: str | None = None,
    answers: dict[str, Any] | None = None,
    workspace: Location | Workspace | None = None,
) -> GrantRecord:
    """Record a signed agreement, of which only the hash is kept.

    `users` defaults to the current user and `purposes` to research. `answers` override the
    licence's `permissions`.
    """
    workspace = Workspace.open(workspace)
    state = log.read_state(workspace)
    governing = state.licence(licence)
    while governing.under:
        governing = state.licence(governing.under)
    fields = {
        "licence": governing.id,
        "project": project,
        "users": users or [log.current_user()],
        "purposes": purposes or ["research"],
        "expires": expires,
        "agreement_sha256": _sha256(absolute(agreement)),
        "ethics": ethics,
        "answers": answers or {},
    }
    grant = parse(Grant, fields, "The grant")
    _check(grant, governing)

    def decide(state: State) -> log.Event:
        name = f"{grant.licence}-{content_key(grant, len(state.grants))[:8]}"
        return "granted", {"grant": name, "terms": grant.model_dump(mode="json")}

    return GrantRecord(log.append(workspace, decide).details["grant"], "active", grant)


def revoke_grant(
    grant: str, *, reason: str = "", workspace: Location | Workspace | None = None
) -> list[Trace]:
    """End a grant, and return every result that was made from its licence's data."""
    workspace = Workspace.open(workspace)
    state = log.read_state(workspace)
    if grant not in state.grants:
        raise InputError(f"There is no grant {grant!r}. {did_you_mean(grant, state.grants)}")
    if grant not in state.revoked:
        log.append(workspace, lambda _: ("revoked", {"grant": grant, "reason": reason}))
    licence = state.grants[grant].licence
    return traces(
        workspace, lambda lineage: any(licence in binding_ids(state, r) for r in lineage.cohorts)
    )


def _sha256(uri: str) -> str:
    try:
        with filesystem(uri) as fs, fs.open(uri, "rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    except FileNotFoundError as error:
        raise InputError(f"There is no file {uri}. Name your signed agreement.") from error
    return digest.hexdigest()


def _check(grant: Grant, licence: Licence) -> None:
    if grant.expired:
        raise InputError(f"The expiry date {grant.expires} has passed. Give a current agreement's.")
    if "IRB" in licence.duo and not grant.ethics:
        raise InputError(f"Licence {licence.id} needs ethics approval. Name it with --ethics.")
    permissions = licence.permissions.overridden_by(grant.answers)
    for kind, places in (("storage", permissions.storage), ("compute", permissions.compute)):
        if not places or ("GS" in licence.duo and ANYWHERE in places):
            raise InputError(
                f"Licence {licence.id} needs the places that your agreement allows for {kind}. "
                f"Name each with --{kind}; `local` is this machine."
            )
    if "commercial" in grant.purposes and not permissions.commercial:
        raise InputError(
            f"Licence {licence.id} is not known to allow commercial use. If your signed agreement "
            "does, add --commercial."
        )
