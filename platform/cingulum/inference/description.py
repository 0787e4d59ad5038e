"""`model.json`: all of a model but its weights. It names no participant."""

from typing import Any, Literal

from cingulum.imaging.settings import PreprocessSettings
from cingulum.inference.heads import Head
from cingulum.learning.baselines.settings import Method
from cingulum.learning.covariates import Covariate
from cingulum.learning.settings import Architecture
from cingulum.records.lineage import CohortRef
from cingulum.records.settings import Settings
from cingulum.records.tracers import Family


class Provenance(Settings):
    lineage: str  # the key of the lineage, which stays in the workspace
    cohorts: tuple[CohortRef, ...]
    people: dict[str, int]  # by role
    terms: dict[str, Any]


class Description(Settings):
    format: Literal[1] = 1
    method: Method = Method()
    architecture: Architecture
    heads_read: str
    heads: tuple[Head, ...]
    covariates: tuple[Covariate, ...]
    preprocess: PreprocessSettings
    tracer_family: Family
    provenance: Provenance
    notes: tuple[str, ...] = ()
    sha256: dict[str, str] = {}  # of the other files  # noqa: RUF012
