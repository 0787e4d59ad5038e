"""Applying a model to visits, in this process or on a cluster."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cingulum.cohorts.identity import persons
from cingulum.imaging.settings import PreprocessSettings
from cingulum.inference.inputs import Input, Request, each_visit
from cingulum.records.documents import parse
from cingulum.records.errors import InputError
from cingulum.records.lineage import Lineage
from cingulum.records.mapper import Mapper
from cingulum.records.progress import progress, say
from cingulum.registry.leakage import fitted_people
from cingulum.store.sources import Location
from cingulum.workflows.model_access import open_models, stated_use
from cingulum.workflows.prediction_input import Visit, one_visit, table_visits

_HERE = "local"  # as an address: a private Ray on this machine
_SEEN = "someone with this id was in training"


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to apply a model. The last three are what the licence gate compares with grants."""

    address: str | None = None  # a Ray cluster for a table, or `local`. None: this process alone
    mapping: Location | None = None  # of a table's own column names and codes
    subject: str | None = None  # keep only this subject's rows of a table
    assume_axes: str | None = None  # for files that do not say where their axes point
    project: str | None = None
    purpose: str = "research"
    compute: str | None = None  # default: `local`, or `cluster` with a cluster's address


@dataclass(frozen=True)
class Application:
    """A model that has passed the gate, and the visits to apply it to, earliest first."""

    request: Request
    visits: pd.DataFrame  # indexed by line
    baseline: pd.DataFrame | None
    lineage: Lineage
    single: bool  # whether it is one visit, and no table
    address: str | None

    @classmethod
    def of(
        cls,
        model: Location,
        visit: Visit | None,
        table: Location | None,
        options: Options | None,
        action: str,
    ) -> "Application":
        options = options or Options()
        if visit and table:
            raise InputError("Give either one visit or --table. A table states all in its columns.")
        if not table and (options.address or options.mapping or options.subject):
            raise InputError("--address and --mapping are for a table. Give --table.")
        use = stated_use(options.project, options.purpose, options.compute or _HERE)
        if options.address not in (None, _HERE):
            use = use.on_cluster()
        ensemble, lineage = open_models([model], use, action)
        axes = parse(PreprocessSettings, {"assume_axes": options.assume_axes}, "The options")
        request = Request(ensemble, ensemble.preprocessing(axes.assume_axes), action == "predict")
        covariates = [covariate.column for covariate in ensemble.descriptions[0].covariates]
        if not table:
            return cls(request, *one_visit(visit or Visit(), covariates), lineage, True, None)
        visits = table_visits(table, options.mapping)
        if options.subject:
            visits = visits[visits["subject"] == options.subject]
            if visits.empty:
                raise InputError(f"{table} has no subject {options.subject!r}. Check the id.")
        for name in covariates if request.needs_covariates else ():
            if name not in visits or visits[name].isna().all():
                raise InputError(
                    f"The model needs the covariate {name}. Add that column to {table}."
                )
        return cls(request, visits, None, lineage, False, options.address)

    def run(self, use: Callable[[list[Input]], Any]) -> list[Any]:
        """Return for each visit `use(inputs)`, or as text why it is refused. One visit raises."""
        if self.single:
            (outcome,) = each_visit(self.request, self.visits, use, self.baseline)
            if isinstance(outcome, str):
                raise InputError(f"There is no answer for {self.visits['subject'][0]}. {outcome}")
            return [outcome]
        outcomes = dict(self._of_table(use))
        if refused := sum(isinstance(outcome, str) for outcome in outcomes.values()):
            say(f"{refused} of {len(outcomes)} visits were refused. See the column `problem`.")
        return [outcomes[row] for row in range(len(self.visits))]

    def table(self, outcomes: list[Any], values: pd.DataFrame) -> pd.DataFrame:
        """Put each visit's `values` between its subject and its remarks, in the file's order."""
        visits = self.visits.reset_index(drop=True)
        flags = [
            None if isinstance(outcome, str) else "; ".join(outcome.flags + more) or None
            for outcome, more in zip(outcomes, self.training_flags(), strict=True)
        ]
        remarks: dict[str, Any] = {"flags": flags}
        if not self.single:
            remarks |= {
                "problem": [outcome if isinstance(outcome, str) else None for outcome in outcomes],
                "visit": visits["visit"],
                "mri_file": visits["mri"],
                "pet_file": visits["pet"],
            }
        table = pd.concat(
            [visits["subject"], values, pd.DataFrame(remarks, dtype="string")], axis=1
        )
        return table.iloc[np.argsort(self.visits.index, kind="stable")].reset_index(drop=True)

    def training_flags(self) -> list[list[str]]:
        """Flag the people whose answers would flatter the model. Only a workspace knows them."""
        fitted = set().union(*fitted_people(self.lineage).values())
        seen = self.visits["person"].isin(fitted).to_numpy(dtype=bool)
        for cohort in self.lineage.cohorts:
            seen = seen | persons(self.visits["subject"], cohort.name).isin(fitted).to_numpy(bool)
        return [[_SEEN] if was else [] for was in seen]

    def _of_table(self, use: Callable[[list[Input]], Any]) -> Iterator[tuple[int, Any]]:
        visits = self.visits.reset_index(drop=True)
        people = [rows for _, rows in visits.groupby("person")]
        with ExitStack() as stack:
            mapper: Mapper = map
            if self.address:
                from cingulum.distributed.cluster import Cluster
                from cingulum.distributed.settings import Resources

                resources = Resources(address=None if self.address == _HERE else self.address)
                mapper = stack.enter_context(Cluster(resources)).map
            update, done = stack.enter_context(progress("Visits", len(visits))), 0
            made = mapper(partial(_of_person, self.request, use), people)
            for rows, outcomes in zip(people, made, strict=True):
                yield from zip(rows.index, outcomes, strict=True)
                update(done := done + len(rows))


def _of_person(request: Request, use: Callable[[list[Input]], Any], visits: pd.DataFrame) -> list:
    return list(each_visit(request, visits, use))
