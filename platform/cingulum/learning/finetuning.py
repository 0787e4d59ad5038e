"""Stage 2: the supervised objective of Eq. 13."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cingulum.learning.augment import DRAWS
from cingulum.learning.covariates import Covariate, encode_covariates
from cingulum.learning.features import VisitFeatures
from cingulum.learning.hazards import risk_of
from cingulum.learning.losses.consistency import mean_of, regress_to
from cingulum.learning.losses.diagnosis import diagnosis_loss
from cingulum.learning.losses.survival import cox_loss, discrete_loss
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.networks.fusion import Predictor
from cingulum.learning.objective import Objective
from cingulum.learning.sampling import PersonSampler, step_generator
from cingulum.learning.settings import FinetuneSettings
from cingulum.learning.targets import Target
from cingulum.learning.validation import validation_score
from cingulum.learning.views import MRI, PET, Part, Views, scans_present

_STAGE = 2
_STEPS_COUNTED = 200  # planned steps from which the classes' shares are estimated


@dataclass(frozen=True)
class _Choice:
    rows: list[np.ndarray]  # for each task, the visits that it learns from in this step
    views: Views
    pet_dropped: np.ndarray  # visits whose PET the heads do not get


class Finetuning(Objective):
    """Learns from the rows of `visits` whose `split` is "train", and stops early on "validation".

    Classes are weighted so that the heads learn with every class equally likely.
    """

    network: Predictor
    schedule: FinetuneSettings

    def __init__(
        self,
        predictor: Predictor,
        visits: pd.DataFrame,
        covariates: Sequence[Covariate],
        settings: FinetuneSettings,
        seed: int,
    ) -> None:
        super().__init__()
        self.network, self.schedule, self.seed = predictor, settings, seed
        self.augmentation = {"mri": settings.mri, "pet": settings.pet}
        predictor.encoders.requires_grad_(not settings.frozen)
        self._before_step: list[tuple[Tensor, Tensor]] = []
        self.targets = predictor.targets
        self.present = scans_present(visits)
        self.covariates = encode_covariates(covariates, visits)
        self.values = [target.values(visits) for target in self.targets]

        split = visits["split"].to_numpy()
        indices = [target.index_rows(visits) for target in self.targets]
        self.held = [index[split[index] == "validation"] for index in indices]
        self.validation = Views.of(np.unique(np.concatenate(self.held)), self.present)
        self.usable = np.stack([target.labelled(visits) for target in self.targets], axis=1)
        for task, (target, index) in enumerate(zip(self.targets, indices, strict=True)):
            if target.survival and not target.landmarks:
                self.usable[:, task] = np.isin(np.arange(len(visits)), index)
        self.usable[split != "train"] = False
        self.sampler = PersonSampler(visits, np.flatnonzero(self.usable.any(axis=1)))
        counted = [self._choose(step).rows for step in range(_STEPS_COUNTED)]
        self.class_weights = [
            _class_weights(target, values[np.concatenate(rows)])
            for target, values, *rows in zip(self.targets, self.values, *counted, strict=True)
        ]

    def train(self, mode: bool = True) -> "Finetuning":
        super().train(mode)
        self.network.encoders.train(mode and not self.schedule.frozen)
        return self

    def plan(self, step: int) -> Views:
        return self._choose(step).views

    def encoders_for(self, part: Part) -> Encoders:
        return self.network.encoders

    def loss(self, features: Tensor, views: Views, step: int) -> dict[str, Tensor]:
        """Eq. 13: each task's loss times its weight, and γ times the distillation of Eq. 11."""
        self._before_step = [
            (weights, weights.detach().clone())
            for name, weights in self.network.encoders.named_parameters()
            if name.startswith("projection.")
        ]
        choice, visits = self._choose(step), VisitFeatures.of(features, views)
        present = visits.present.clone()
        present[np.searchsorted(visits.rows, choice.pet_dropped), PET] = False
        outputs = self._outputs(replace(visits, present=present))
        z = self.network.embed(visits.features, visits.present)[visits.present.all(dim=1)]
        terms = {"distillation": regress_to(z[:, MRI], z[:, PET])}
        total = self.schedule.distillation * terms["distillation"]
        for task, (target, rows) in enumerate(zip(self.targets, choice.rows, strict=True)):
            term = self._task_loss(task, outputs[task][np.searchsorted(visits.rows, rows)], rows)
            terms[f"loss/{target.name}"] = term
            total = total + self.schedule.weights.get(target.name, target.weight) * term
        return {"loss": total, **terms}

    @torch.no_grad()
    def after_step(self) -> None:
        """Keep `projection_rate` of the projection's update: in AdamW, that share of its rate.

        Its weights are small, so at the heads' rate it soon loses what pretraining taught it.
        """
        for weights, before in self._before_step:
            weights.lerp_(before, 1 - self.schedule.projection_rate)

    def validate(self, features: Tensor) -> dict[str, float]:
        visits, tasks = VisitFeatures.of(features, self.validation), []
        for task, (target, rows) in enumerate(zip(self.targets, self.held, strict=True)):
            outputs = self._outputs(visits.at(rows))[task].double().cpu().numpy()
            outputs = risk_of(target, outputs)[:, None] if target.survival else outputs
            tasks.append((target, self.values[task][rows], outputs))
        return validation_score(tasks, decided=True)

    def _choose(self, step: int) -> _Choice:
        """Draw people, and for each task one of each person's usable visits.

        Tasks rank a person's visits in one random order, so they share a visit where they can.
        """
        generator = step_generator(self.seed, _STAGE, step)
        chosen: list[list[int]] = [[] for _ in self.targets]
        for visits in self.sampler.draw(generator, self.schedule.batch):
            visits = generator.permutation(visits)
            for task, rows in enumerate(chosen):
                rows.extend(visits[self.usable[visits, task]][:1])
        by_task = [np.array(rows, dtype=int) for rows in chosen]
        every = np.unique(np.concatenate(by_task))
        views = Views.of(every, self.present)
        views = replace(views, draws=generator.random((len(views), DRAWS)))
        dropped = generator.random(len(every)) < self.schedule.pet_dropout
        return _Choice(by_task, views, every[dropped & self.present[every, MRI]])

    def _outputs(self, visits: VisitFeatures) -> list[Tensor]:
        covariates = visits.features.new_tensor(self.covariates[visits.rows])
        return self.network(visits.features, visits.present, covariates)

    def _task_loss(self, task: int, outputs: Tensor, rows: np.ndarray) -> Tensor:
        target = self.targets[task]
        values = torch.as_tensor(self.values[task][rows], device=outputs.device)
        if target.kind == "classification":
            weights = outputs.new_tensor(self.class_weights[task])
            return diagnosis_loss(outputs, values[:, 0].long(), weights)
        if target.kind == "regression":
            standard = ((values[:, 0] - target.mean) / target.scale).to(outputs.dtype)
            return mean_of((outputs[:, 0] - standard).square())
        time, event = values[:, 0], values[:, 1].bool()
        if target.kind == "cox":
            return cox_loss(outputs[:, 0], time, event)
        return discrete_loss(outputs, time, event, target.cuts)


def _class_weights(target: Target, sampled: np.ndarray) -> np.ndarray:
    """w_k = 1 / (K × the class's share of the samples)."""
    if target.kind != "classification":
        return np.empty(0)
    counts = np.bincount(sampled[:, 0].astype(int), minlength=target.outputs).clip(min=1)
    return counts.sum() / (target.outputs * counts)
