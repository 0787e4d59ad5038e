"""The rules of the gate, as functions of the registry's state. They read and write nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

from cingulum.records.errors import Refusal
from cingulum.records.lineage import CohortRef
from cingulum.registry.licences import Grant, Licence, Permissions
from cingulum.registry.settings import ANYWHERE, Use
from cingulum.registry.state import State
from cingulum.registry.terms import Terms, binding_licences, stores_at, strictest

_IF_ALLOWED = "If your signed agreement allows it, record that with `cingulum licence grant"


@dataclass(frozen=True)
class Request:
    """Who wants to do what, in the workspace at `storage`."""

    user: str
    use: Use
    storage: str
    action: str


def judge(state: State, ref: CohortRef, request: Request) -> Terms:
    """Return the terms on which a cohort may be used, or raise `Refusal` with the reason."""
    return strictest([_permit(state, licence, request) for licence in binding_licences(state, ref)])


def testing_only(state: State, ref: CohortRef) -> list[Licence]:
    """Return the licences that bar a cohort from training, whatever it was registered under."""
    studies = [study for r in state.records if r.ref == ref for study in r.studies]
    licences = [*binding_licences(state, ref), *map(state.licence, studies)]
    return [licence for licence in licences if not licence.training]


def refuse_storage(state: State, licence: Licence, storage: str) -> None:
    """Raise `Refusal` unless the summary or an active grant lets data be stored at `storage`."""
    granted = [
        licence.permissions.overridden_by(grant.answers)
        for name, grant in state.grants.items()
        if grant.licence == licence.id and state.status(name) == "active"
    ]
    options = granted or [licence.permissions]
    if not licence.under and not any(stores_at(p.storage, storage) for p in options):
        raise Refusal(_storage_objection(licence, options[-1], storage))


def _permit(state: State, licence: Licence, request: Request) -> Terms:
    if licence.under:
        unlimited = Permissions(commercial=True, redistribution=True, share_models=True)
        return Terms.of(licence, unlimited, {})
    options: list[tuple[Permissions, dict[str, str], list[str]]] = [
        (
            licence.permissions.overridden_by(grant.answers),
            {name: grant.agreement_sha256},
            list(_grant_objections(state, name, grant, request)),
        )
        for name, grant in reversed(state.grants.items())
        if grant.licence == licence.id
    ]
    if not licence.needs_grant:
        options.append((licence.permissions, {}, []))
    if not options:
        raise Refusal(
            f"licence {licence.id} needs a grant, and this workspace has none. Record your signed "
            f"agreement with `cingulum licence grant {licence.id} --project NAME --expires DATE "
            "--agreement FILE`."
        )
    nearest = []
    for permissions, grants, about_grant in options:
        about_terms = list(_term_objections(licence, permissions, request))
        if not about_grant and not about_terms:
            return Terms.of(licence, permissions, grants)
        nearest.append((len(about_grant), about_grant + about_terms))
    raise Refusal(" Also, ".join(min(nearest, key=lambda option: option[0])[1]))


def _grant_objections(state: State, name: str, grant: Grant, request: Request) -> Iterator[str]:
    subject = f"grant {name} of licence {grant.licence}"
    anew = f"with `cingulum licence grant {grant.licence}"
    use = request.use
    if name in state.revoked:
        yield f"{subject} was revoked. Record a new agreement {anew}`."
    elif grant.expired:
        yield f"{subject} expired on {grant.expires}. Renew the agreement, and record it {anew}`."
    if (use.project or "").casefold() != grant.project.casefold():
        asked = f"not {use.project}" if use.project else "and no project was named"
        yield (
            f"{subject} is for the project {grant.project}, {asked}. Name it (`use.project` "
            f"in a job, or `--project`), or record its own agreement {anew}`."
        )
    if request.user.casefold() not in (user.casefold() for user in grant.users):
        yield (
            f"{subject} does not list the user {request.user}. Once they have signed, record that "
            f"{anew} --user NAME`."
        )
    if use.purpose not in grant.purposes:
        yield (
            f"{subject} covers the purpose {' and '.join(grant.purposes)}, not {use.purpose}. "
            f"{_IF_ALLOWED} {grant.licence} --purpose {use.purpose}`."
        )


def _term_objections(licence: Licence, permissions: Permissions, request: Request) -> Iterator[str]:
    def objection(answer: bool | None, what: str, option: str) -> str:
        verdict = "forbids" if answer is False else "is not known to allow"
        return f"licence {licence.id} {verdict} {what}. {_IF_ALLOWED} {licence.id} {option}`."

    if request.use.purpose == "commercial" and not permissions.commercial:
        yield objection(permissions.commercial, "commercial use", "--commercial")
    if request.action == "export" and not permissions.share_models:
        yield objection(permissions.share_models, "sharing models", "--share-models")
    if not stores_at(permissions.storage, request.storage):
        yield _storage_objection(licence, permissions, request.storage)
    compute = request.use.compute
    if not {ANYWHERE, compute} & set(permissions.compute or ()):
        what = f"compute on {compute} (allowed: {_listed(permissions.compute)})"
        yield objection(None, what, "--compute NAME")


def _storage_objection(licence: Licence, permissions: Permissions, storage: str) -> str:
    return (
        f"licence {licence.id} is not known to allow storage at {storage} (allowed: "
        f"{_listed(permissions.storage)}). {_IF_ALLOWED} {licence.id} --storage PLACE`."
    )


def _listed(places: tuple[str, ...] | None) -> str:
    return ", ".join(places or ()) or "nowhere yet"
