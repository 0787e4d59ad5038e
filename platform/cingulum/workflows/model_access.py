"""The licence gate before a trained model."""

import re
from collections.abc import Iterable
from pathlib import Path

from cingulum.inference.description import Provenance
from cingulum.inference.ensemble import Ensemble
from cingulum.records.documents import parse
from cingulum.records.errors import Refusal
from cingulum.records.lineage import Lineage
from cingulum.registry.gate import require
from cingulum.registry.settings import Use
from cingulum.store.results import Result
from cingulum.store.sources import Location, is_remote
from cingulum.store.workspace import Workspace

_IN_A_WORKSPACE = re.compile(r"(.+)/results/([^/]+)/([^/]+)/model(?:/model-\d+)?")


def stated_use(project: str | None, purpose: str, compute: str = "local") -> Use:
    return parse(Use, {"project": project, "purpose": purpose, "compute": compute}, "The options")


def open_models(locations: Iterable[Location], use: Use, action: str) -> tuple[Ensemble, Lineage]:
    """Open models that may be used for `action`, with what is known of the people behind them.

    A model in a workspace needs the gate's leave, as of now. A copy elsewhere is held to the terms
    that it was trained under, and its people are unknown.
    """
    ensemble, known = Ensemble.open(*locations), Lineage()
    for folder, description in zip(ensemble.folders, ensemble.descriptions, strict=True):
        if result := _result_of(folder):
            lineage = result.lineage()
            require(result.workspace, lineage, use, action=action)
            known |= lineage
        else:
            _hold_to_terms(folder, description.provenance, use, action)
    return ensemble, known


def _result_of(folder: Workspace) -> Result | None:
    places = (
        [folder.uri] if is_remote(folder.uri) else [str(Path(folder.uri).resolve()), folder.uri]
    )
    for match in filter(None, map(_IN_A_WORKSPACE.fullmatch, places)):
        result = Result(Workspace(match[1]), match[2], match[3])
        if result.folder.exists("lineage.json"):
            return result
    return None


def _hold_to_terms(folder: Workspace, provenance: Provenance, use: Use, action: str) -> None:
    asked = {
        "commercial": ("commercial use", use.purpose == "commercial"),
        "share_models": ("sharing it", action == "export"),
    }
    for term, (what, wanted) in asked.items():
        if wanted and not provenance.terms.get(term):
            raise Refusal(
                f"The model {folder.uri} was trained under terms that do not allow {what}. If a "
                "newer agreement does, use the model in the workspace where that is recorded."
            )
