"""What the pretraining of AnatCL and of SMoCo share with ours: the sampling and the probe."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from torch import Tensor

from cingulum.learning.augment import DRAWS
from cingulum.learning.features import VisitFeatures
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.objective import Objective
from cingulum.learning.probe import LinearProbe
from cingulum.learning.sampling import PersonSampler, step_generator
from cingulum.learning.settings import PretrainSettings
from cingulum.learning.targets import Target
from cingulum.learning.views import Part, Views, scans_present
from cingulum.records.errors import InputError

EMBEDDING = 128
_STAGE = 1


class Contrastive(Objective):
    """Learns from the rows whose `split` is "train" of visits `as_read_by` the method."""

    network: Encoders
    whole_batch = True
    parts: tuple[Part, ...]  # the views of each scan

    def __init__(
        self,
        encoders: Encoders,
        visits: pd.DataFrame,
        targets: Sequence[Target],
        settings: PretrainSettings,
        seed: int,
    ) -> None:
        super().__init__()
        self.network, self.schedule, self.seed = encoders, settings, seed
        self.augmentation = {"mri": settings.mri, "pet": settings.pet}
        self.present = scans_present(visits)
        self.rows = np.flatnonzero((visits["split"] == "train") & self.present.any(axis=1))
        if visits["person"].iloc[self.rows].nunique() < 2:
            raise InputError("Fewer than two people to pretrain on have the method's scan.")
        self.sampler = PersonSampler(visits, self.rows)
        self.probe = LinearProbe(visits, targets, step_generator(seed, _STAGE, settings.steps))
        self.validation = Views.of(self.probe.rows, self.present)

    def plan(self, step: int) -> Views:
        generator = step_generator(self.seed, _STAGE, step)
        people = self.sampler.draw(generator, self.schedule.batch)
        rows = np.array([generator.choice(its) for its in people])
        views = Views.joined([Views.of(rows, self.present, part) for part in self.parts])
        return replace(views, draws=generator.random((len(views), DRAWS)))

    def encoders_for(self, part: Part) -> Encoders:
        return self.network

    def validate(self, features: Tensor) -> dict[str, float]:
        return self.probe(VisitFeatures.of(features, self.validation))
