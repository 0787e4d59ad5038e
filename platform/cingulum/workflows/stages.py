"""What each training worker does: pretrain, fine-tune, and predict for the test people."""

import math
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
import torch

from cingulum.harmonize.harmoniser import Harmoniser
from cingulum.inference.description import Description, Provenance
from cingulum.inference.domain import Departure, fit_domain, sampled_rows
from cingulum.inference.fitting import fit_heads, rows_to_fit
from cingulum.inference.heads import Head
from cingulum.inference.model import Model
from cingulum.learning.baselines.diamond import PairedFeed
from cingulum.learning.baselines.inputs import as_read_by
from cingulum.learning.baselines.settings import Method
from cingulum.learning.baselines.solving import solve_heads
from cingulum.learning.baselines.supervised import Supervised
from cingulum.learning.centring import fit_mean_volumes
from cingulum.learning.covariates import Covariate
from cingulum.learning.feed import Feed, Fetcher
from cingulum.learning.finetuning import Finetuning
from cingulum.learning.hardware import uses_bfloat16
from cingulum.learning.loop import train
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.networks.fusion import Predictor
from cingulum.learning.objective import Objective
from cingulum.learning.passes import exact_features
from cingulum.learning.pretraining import Pretraining
from cingulum.learning.ranks import Ranks
from cingulum.learning.state import State
from cingulum.learning.views import MRI, PET, Views, scans_present
from cingulum.store.results import Result
from cingulum.workflows import comparison
from cingulum.workflows.estimates.speeds import record_speed
from cingulum.workflows.experiment import Experiment, Scans, pretraining_visits
from cingulum.workflows.harmonisation import read_harmoniser
from cingulum.workflows.model_writing import save_model
from cingulum.workflows.outputs import outputs_table, write_outputs

_AT_ONCE = 256  # visits whose features are held while they are predicted


class Stages:
    """Runs the stages of an experiment that are not complete, on one rank of a group.

    `observe(stage, state)` is called after every step.
    """

    def __init__(
        self,
        experiment: Experiment,
        fetch: Fetcher,
        ranks: Ranks,
        observe: Callable[[str, State], bool | None] = lambda stage, state: None,
    ) -> None:
        self.experiment, self.job = experiment, experiment.job
        self.fetch, self.ranks, self.observe = fetch, ranks, observe
        self.method, self.execution = self.job.method, self.job.execution
        self._gpu = torch.cuda.get_device_name(ranks.device) if ranks.device.type == "cuda" else ""
        if not self.method.ours and not self._gpu:
            # Only our own backbones are guarded against the CPU's wrong bfloat16 gradients.
            self.execution = self.execution.model_copy(update={"precision": "float32"})

    def run(self) -> None:
        finetune = self.finetune if self.method.ours else self.fit_comparison
        steps = {"pretrain": self.pretrain, "finetune": finetune, "evaluate": self.evaluate}
        results = self.experiment.results
        for stage in self.ranks.agree(lambda: [s for s, r in results.items() if not r.complete]):
            torch.manual_seed(self.job.seed)  # for the initial weights, which all ranks share
            steps[stage](results[stage])

    def pretrain(self, result: Result) -> None:
        """The result is a model without heads, which gives embeddings."""
        experiment, job = self.experiment, self.job
        visits = pretraining_visits(job, as_read_by(self.method, experiment.development.visits))
        training = visits[visits["split"] == "train"]
        targets = [t for t in experiment.supervision.targets if len(t.index_rows(training)) > 1]
        if self.method.ours:
            predictor = Predictor(experiment.architecture, (), (), "features")
        else:
            predictor = comparison.comparator(experiment, with_heads=False)
        encoders, feed = predictor.encoders, self.feed(experiment.development)
        self._begin(encoders, experiment.start)
        trained = self._train(
            Pretraining(encoders, visits, targets, job.pretrain, job.seed)
            if self.method.ours
            else comparison.pretraining(experiment, encoders, feed, visits, targets),
            result,
        )
        model = Model(self._describe(result), predictor, self.harmoniser)
        self.ranks.agree(lambda: self._finish(result, trained, model))

    def finetune(self, result: Result) -> None:
        experiment, settings = self.experiment, self.job.finetune
        visits, supervision = experiment.development.visits, experiment.supervision
        targets, covariates = supervision.targets, supervision.covariates
        predictor = Predictor(experiment.architecture, targets, covariates, settings.heads_read)
        self._begin(predictor.encoders, experiment.results.get("pretrain", experiment.start))
        trained = self._train(
            Finetuning(predictor, visits, covariates, settings, self.job.seed), result
        )

        feed, sample = self.feed(experiment.development), sampled_rows(visits)
        rows = [sample, *(rows_to_fit(target, visits) for target in targets)]
        views = Views.of(np.unique(np.concatenate(rows)), scans_present(visits))
        features = exact_features(predictor.encoders, feed, views)
        departure = cast(Encoders, Departure(predictor.encoders))
        departures = exact_features(departure, feed, Views.of(sample, scans_present(visits)))

        def write_model() -> None:
            heads, notes = fit_heads(predictor, covariates, features, visits, settings.calibrate)
            description = self._describe(result, settings.heads_read, heads, covariates, notes)
            domain = fit_domain(
                visits, features, departures, targets, covariates, settings.pet_dropout > 0
            )
            self._finish(result, trained, Model(description, predictor, self.harmoniser, domain))

        self.ranks.agree(write_model)

    def fit_comparison(self, result: Result) -> None:
        """Train a comparison method with the job's budget, or solve for its heads. One rank."""
        experiment, job, started = self.experiment, self.job, time.monotonic()
        visits = as_read_by(self.method, experiment.development.visits)
        network = comparison.comparator(experiment, with_heads=True)
        self._begin(network.encoders, experiment.results.get("pretrain"))
        feed, covariates = self.feed(experiment.development), experiment.supervision.covariates
        if self.method.original.linear:
            notes = solve_heads(network, feed, visits, covariates)
            trained = _summary(time.monotonic() - started)
        else:
            objective = Supervised(
                network, visits, covariates, self.method.schedule(job.finetune), job.seed
            )
            notes, trained = [], self._train(objective, result)
        heads, more = comparison.calibrated_heads(experiment, network, feed, visits)
        description = self._describe(result, "features", heads, covariates, notes + more)
        self._finish(result, trained, Model(description, network, self.harmoniser))

    def evaluate(self, result: Result) -> None:
        """Predict every visit of the test and validation people, with the model as stored."""
        experiment, development = self.experiment, self.experiment.development
        model = Model.load(experiment.results["finetune"].folder / "model")
        validation = development.where(development.visits["split"] == "validation")
        tables = [
            self._outputs(model, scans.where(np.arange(len(scans.visits)) // _AT_ONCE == piece))
            for scans in (experiment.testing, validation)
            for piece in range(math.ceil(len(scans.visits) / _AT_ONCE) or 1)
        ]
        self.ranks.agree(lambda: write_outputs(result, tables))

    @cached_property
    def harmoniser(self) -> Harmoniser:
        return read_harmoniser(self.experiment.harmonised)

    def feed(self, scans: Scans, single: bool = False) -> Feed:
        """DiaMond reads a visit's two scans together, unless `single` ones are asked for."""
        kind = PairedFeed if self.method.name == "diamond" and not single else Feed
        voxel_mm = self.job.preprocess.voxel_mm
        return kind(scans.visits, self.harmoniser, scans.rows, voxel_mm, self.fetch, self.ranks)

    def _outputs(self, model: Model, scans: Scans) -> pd.DataFrame:
        predictor, visits = model.predictor.to(self.ranks.device), scans.visits
        if not self.method.ours:
            return comparison.comparison_outputs(model, self.feed(scans), visits)
        views = Views.of(np.arange(len(visits)), scans_present(visits))
        features = exact_features(predictor.encoders, self.feed(scans), views)
        alone = features.at(np.flatnonzero(scans_present(visits)[:, MRI])).without(PET)
        return outputs_table(model, visits, features, alone)

    def _begin(self, encoders: Encoders, source: Result | None) -> None:
        development = self.experiment.development
        if source:  # It may have more modalities.
            stored = Model.load(source.folder / "model").predictor.encoders.state_dict()
            encoders.load_state_dict({name: stored[name] for name in encoders.state_dict()})
        else:
            fit_mean_volumes(encoders, self.feed(development, single=True), development.visits)

    def _train(self, objective: Objective, result: Result) -> dict[str, Any]:
        first = math.inf  # The records before this step may be another machine's.

        def observe(state: State) -> bool | None:
            nonlocal first
            first = min(first, state.step)
            return self.observe(result.stage, state)

        feed = self.feed(self.experiment.development)
        state = train(objective, feed, result.checkpoints, self.execution, observe)
        if self.ranks.leads:
            own = [record for record in state.history if record["step"] >= first]
            devices = self.ranks.world * (1 if self._gpu else torch.get_num_threads())
            record_speed(result.workspace, self.job, result.stage, own, self._gpu, devices)
        return _summary(state.seconds, state)

    def _finish(self, result: Result, trained: dict[str, Any], model: Model) -> None:
        summary = trained | {
            "workers": self.ranks.world,
            "device": self._gpu or "CPU",
            "bfloat16": bool(trained["history"])
            and uses_bfloat16(self.execution.precision, self.ranks.device),
        }
        with result.publishing(summary) as folder:
            save_model(model, folder / "model")

    def _describe(
        self,
        result: Result,
        heads_read: str = "features",
        heads: Sequence[Head] = (),
        covariates: Sequence[Covariate] = (),
        notes: Sequence[str] = (),
    ) -> Description:
        lineage = result.lineage()
        return Description(
            method=Method() if self.method.ours else self.method,
            architecture=self.experiment.architecture,
            heads_read=heads_read,
            heads=tuple(heads),
            covariates=tuple(covariates),
            preprocess=self.job.preprocess,
            tracer_family=self.job.tracer_family,
            provenance=Provenance(
                lineage=lineage.key,
                cohorts=lineage.cohorts,
                people={role: len(people) for role, people in lineage.people.items()},
                terms=self.experiment.terms[result.stage].model_dump(mode="json"),
            ),
            notes=tuple(notes),
        )


def _summary(seconds: float, state: State | None = None) -> dict[str, Any]:
    """A model that was solved for has no `state`, and so no history."""
    return {
        "history": state.history if state else [],
        "best_step": state.best_step if state else 0,
        "best_score": state.best_score if state else None,
        "seconds": seconds,
    }
