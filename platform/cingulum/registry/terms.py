"""Which licences bind a cohort, what they permit, and the strictest terms of several."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from cingulum.records.errors import Refusal
from cingulum.records.lineage import CohortRef
from cingulum.records.settings import Settings
from cingulum.registry.licences import Licence, Permissions
from cingulum.registry.settings import ANYWHERE, LOCAL
from cingulum.registry.state import CohortRecord, State
from cingulum.store.sources import is_remote


class Terms(Settings):
    """The strictest terms of the data behind a result. They name no participant."""

    licences: list[str] = []  # noqa: RUF012
    grants: dict[str, str] = {}  # grant id: SHA-256 of the signed agreement  # noqa: RUF012
    duo: list[str] = []  # noqa: RUF012
    commercial: bool = True
    share_participant_level: bool = True
    share_models: bool = True
    acknowledgements: list[str] = []  # noqa: RUF012
    manuscript_reviews: list[str] = []  # noqa: RUF012

    @classmethod
    def of(cls, licence: Licence, permissions: Permissions, grants: dict[str, str]) -> "Terms":
        return cls(
            licences=[licence.id],
            grants=grants,
            duo=sorted(licence.duo),
            commercial=bool(permissions.commercial),
            share_participant_level=bool(permissions.redistribution),
            share_models=bool(permissions.share_models),
            acknowledgements=[licence.acknowledgement] if licence.acknowledgement else [],
            manuscript_reviews=[licence.manuscript_review] if licence.manuscript_review else [],
        )


def strictest(parts: Sequence[Terms]) -> Terms:
    """Permit what every part permits, and keep every part's duties."""
    return Terms(
        licences=_union(p.licences for p in parts),
        grants={grant: sha for p in parts for grant, sha in p.grants.items()},
        duo=_union(p.duo for p in parts),
        commercial=all(p.commercial for p in parts),
        share_participant_level=all(p.share_participant_level for p in parts),
        share_models=all(p.share_models for p in parts),
        acknowledgements=_union(p.acknowledgements for p in parts),
        manuscript_reviews=_union(p.manuscript_reviews for p in parts),
    )


def binding_ids(state: State, ref: CohortRef) -> list[str]:
    """Return the ids of the licences that bind a cohort, which may be another workspace's."""
    record = next((r for r in state.records if r.ref == ref), None)
    return _with_parents(state, [ref.licence]) if record is None else record_binding(state, record)


def record_binding(state: State, record: CohortRecord) -> list[str]:
    """Return a cohort's own licence, and those that its people bring with them.

    People of a known study bring that study's licence. Naming another licence overrules that only
    where it cannot be an oversight: the cohort is wholly that study's, the licence is no other
    study's, and the workspace does not hold the study under stricter terms.
    """
    ids = [record.ref.licence]
    own = state.licences.get(record.ref.licence)
    for study, people in record.studies.items():
        if own and study in own.studies:
            continue
        if own is None or own.studies or people < record.counts["people"]:
            ids.append(study)
        elif not own.needs_grant:
            held = {r.ref.licence for r in state.records if study in r.studies}
            ids += [
                i
                for i in sorted(held)
                if i in state.licences and study in state.licences[i].studies
            ]
    return _with_parents(state, ids)


def binding_licences(state: State, ref: CohortRef) -> list[Licence]:
    """Return the licences that bind a cohort, or raise `Refusal` if one is not known."""
    ids = binding_ids(state, ref)
    for name in ids:
        if name not in state.licences:
            raise Refusal(
                f"its licence is {name}, and terms that this workspace does not know mean denied. "
                "Add the cohort again with `--licence ID` (`open` if it has no restrictions), or "
                "register its terms with `cingulum licence add FILE`."
            )
    return [state.licences[name] for name in ids]


def stores_at(places: Iterable[str] | None, uri: str) -> bool:
    """Say whether a workspace at `uri` lies in one of a licence's storage places."""
    here = uri if is_remote(uri) else str(Path(uri).resolve())
    for place in places or ():
        if place == ANYWHERE or (place == LOCAL and not is_remote(uri)):
            return True
        root = str(Path(place).resolve()) if place.startswith("/") else place
        if f"{here}/".startswith(f"{root.rstrip('/')}/"):
            return True
    return False


def _with_parents(state: State, ids: list[str]) -> list[str]:
    found = list(dict.fromkeys(ids))
    for name in found:  # grows as parents are met
        parent = state.licences[name].under if name in state.licences else None
        if parent and parent not in found:
            found.append(parent)
    return found


def _union(lists: Iterable[list[str]]) -> list[str]:
    return sorted({item for items in lists for item in items})
