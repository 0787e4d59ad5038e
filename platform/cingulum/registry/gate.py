"""The one gate before participant data and everything made from it. It logs every answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cingulum.records.errors import InputError, Refusal
from cingulum.records.keys import content_key
from cingulum.records.lineage import CohortRef, Lineage
from cingulum.registry import log
from cingulum.registry.cohorts import Cohort, load_cohort
from cingulum.registry.leakage import fitted_people
from cingulum.registry.rules import Request, judge, refuse_storage, testing_only
from cingulum.registry.settings import LOCAL, CohortChoice, Use
from cingulum.registry.state import CohortRecord, State
from cingulum.registry.terms import Terms, record_binding, strictest
from cingulum.store.workspace import Workspace


@dataclass(frozen=True)
class Admission:
    """The cohorts that may be used, in the order asked, and the strictest of their terms."""

    cohorts: list[Cohort]  # without withdrawn people
    left_out: dict[str, str]  # why each optional cohort was not admitted
    terms: Terms


@dataclass
class _Verdict:
    withdrawn: set[str]
    permitted: dict[CohortRef, Terms] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    refusals: list[str] = field(default_factory=list)
    asked: list[CohortRef] = field(default_factory=list)

    @property
    def terms(self) -> Terms:
        return strictest(list(self.permitted.values()))


def admit(
    workspace: Workspace, choices: Sequence[CohortChoice], use: Use, *, action: str
) -> Admission:
    """Load the cohorts that a job or command asks for, or raise `Refusal`.

    `action` says what for, in the log. An optional cohort that is absent or not permitted is left
    out, unless that would leave nothing.
    """
    verdict = _ask(workspace, choices, Request(log.current_user(), use, workspace.uri, action))
    cohorts = [load_cohort(workspace, ref, verdict.withdrawn) for ref in verdict.permitted]
    return Admission(cohorts, verdict.left_out, verdict.terms)


def clear(
    workspace: Workspace, choices: Sequence[CohortChoice], use: Use, *, action: str
) -> tuple[list[CohortRef], bool]:
    """Ask as `admit` does for work elsewhere, and load nothing.

    Return the permitted cohorts, and whether their licences also let this machine read them.
    """
    request = Request(log.current_user(), use, workspace.uri, action)
    refs, state = list(_ask(workspace, choices, request).permitted), log.read_state(workspace)
    here = replace(request, use=use.model_copy(update={"compute": LOCAL}))
    try:
        for ref in refs:
            judge(state, ref, here)
    except Refusal:
        return refs, False
    return refs, True


def _ask(workspace: Workspace, choices: Sequence[CohortChoice], request: Request) -> _Verdict:
    names = [choice.name.lower() for choice in choices]
    if not names or len(set(names)) < len(names):
        raise InputError("Name at least one cohort, and each of them once.")

    def decide(state: State) -> _Verdict:
        verdict = _Verdict(state.withdrawn)
        for choice in choices:
            try:
                ref = state.cohort(choice.name, choice.version).ref
            except InputError as error:
                if not choice.optional:
                    raise
                verdict.left_out[choice.name] = str(error)
                continue
            verdict.asked.append(ref)
            try:
                if choice.role == "train":
                    _refuse_training(state, ref)
                verdict.permitted[ref] = judge(state, ref, request)
            except Refusal as reason:
                if choice.optional:
                    verdict.left_out[choice.name] = _refused(ref, reason)
                else:
                    verdict.refusals.append(_refused(ref, reason))
        if not verdict.permitted and not verdict.refusals:
            verdict.refusals = list(verdict.left_out.values())
        return verdict

    return _logged(workspace, request, decide, {})


def require(workspace: Workspace, lineage: Lineage, use: Use, *, action: str) -> Terms:
    """Return the terms that a result inherits, or raise `Refusal` if it may no longer be used.

    Ask before a result is made, resumed, reused or started from. The action `export` also needs
    leave to share models.
    """
    request = Request(log.current_user(), use, workspace.uri, action)

    def decide(state: State) -> _Verdict:
        verdict = _Verdict(state.withdrawn, asked=list(lineage.cohorts))
        for ref in lineage.cohorts:
            try:
                verdict.permitted[ref] = judge(state, ref, request)
            except Refusal as reason:
                verdict.refusals.append(_refused(ref, reason))
        verdict.refusals += _people_objections(state, lineage)
        return verdict

    return _logged(workspace, request, decide, {"lineage": lineage.key}).terms


def admit_storage(workspace: Workspace, state: State, record: CohortRecord) -> None:
    """Raise `Refusal` if a cohort's tables may not be copied into this workspace."""
    try:
        for name in record_binding(state, record):
            if name in state.licences:
                refuse_storage(state, state.licences[name], workspace.uri)
    except Refusal as reason:
        message = _refused(record.ref, reason)
        details = {
            "action": "cohort add",
            "cohorts": [record.ref.model_dump()],
            "reasons": [message],
        }
        log.append(workspace, lambda _: ("refused", details))
        raise Refusal(message) from None


def _logged(
    workspace: Workspace,
    request: Request,
    decide: Callable[[State], _Verdict],
    extra: dict[str, Any],
) -> _Verdict:
    verdicts: list[_Verdict] = []

    def event(state: State) -> log.Event:
        verdicts.append(verdict := decide(state))
        details = {"action": request.action, **request.use.model_dump(), **extra}
        if verdict.refusals:
            cohorts = [ref.model_dump() for ref in verdict.asked]
            return "refused", details | {"cohorts": cohorts, "reasons": verdict.refusals}
        cohorts = [
            ref.model_dump() | {"grants": list(terms.grants)}
            for ref, terms in verdict.permitted.items()
        ]
        return "permitted", details | {"cohorts": cohorts, "left_out": verdict.left_out}

    log.append(workspace, event)
    if verdicts[-1].refusals:
        raise Refusal("\n".join(verdicts[-1].refusals))
    return verdicts[-1]


def _refused(ref: CohortRef, reason: Refusal) -> str:
    return f"Cohort {ref.name} is refused: {reason}"


def _refuse_training(state: State, ref: CohortRef) -> None:
    if barred := testing_only(state, ref):
        raise Refusal(
            f"it holds {barred[0].id} data, which is for testing only, never for training. "
            "Give the cohort `role: external` in the job."
        )


def _people_objections(state: State, lineage: Lineage) -> list[str]:
    objections = []
    cohorts = ", ".join(dict.fromkeys(ref.name for ref in lineage.cohorts))
    everyone = set().union(*lineage.people.values()) if state.withdrawn else set()
    if gone := sum(content_key(person) in state.withdrawn for person in everyone):
        objections.append(
            f"This result of {cohorts} is refused: {gone} of the people behind it withdrew. "
            "Run the job afresh, without a checkpoint from before: it then goes on without them."
        )
    barred = {
        s for licence in state.licences.values() if not licence.training for s in licence.studies
    }
    for role, people in fitted_people(lineage).items():
        for study in sorted(barred & {person.partition(":")[0] for person in people}):
            objections.append(
                f"This result of {cohorts} is refused: it uses {study} people in {role}, and they "
                "are for testing only. Give their cohort `role: external`."
            )
    return objections
