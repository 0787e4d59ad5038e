"""Stage 1: the self-supervised objective of Eq. 7."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from cingulum.learning.augment import DRAWS
from cingulum.learning.features import VisitFeatures
from cingulum.learning.losses.consistency import longitudinal, mean_of, regress_to
from cingulum.learning.losses.contrastive import KeyQueue, info_nce
from cingulum.learning.losses.site import reversal_ramp, site_loss
from cingulum.learning.networks.encoders import SCANNER_COLUMNS, Encoders, mlp
from cingulum.learning.objective import Objective
from cingulum.learning.probe import LinearProbe, spread_and_rank
from cingulum.learning.sampling import PersonSampler, step_generator
from cingulum.learning.settings import PretrainSettings
from cingulum.learning.targets import Target
from cingulum.learning.views import MRI, PET, Part, Views, scans_present
from cingulum.records.errors import TrainingError
from cingulum.records.visits import DAYS_PER_MONTH, DIAGNOSES, MODALITIES

_STAGE = 1
_WATCHED = 64  # people whose embeddings are watched for collapse where there is no probe
_COLLAPSED = 1e-3  # spread of unit-length embeddings


class Pretraining(Objective):
    """Learns from the rows of `visits` whose `split` is "train".

    Each view is encoded once: anchors and other visits by `network`, keys by its momentum copy.
    """

    network: Encoders
    schedule: PretrainSettings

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
        self.person = pd.factorize(visits["person"], sort=True)[0]
        self.tracer = pd.factorize(visits["tracer"], sort=True)[0]
        self.cohort = pd.factorize(visits["cohort"])[0]
        self.days = visits["days"].to_numpy(dtype=float)
        training = np.flatnonzero((visits["split"] == "train") & self.present.any(axis=1))
        self.sampler = PersonSampler(visits, training)
        self.site, self.site_term_acts = _sites(visits, training, self.present)
        told = DIAGNOSES if settings.site_knows_diagnosis else ()
        self.hints = visits["diagnosis"].fillna("").to_numpy(dtype=str)[:, None] == np.array(
            told, dtype=str
        )

        width = encoders.architecture.network.embedding
        self.momentum = copy.deepcopy(encoders).requires_grad_(False)
        self.predictor = mlp(width, 4 * width, width)
        self.adversary = mlp(width + len(told), 2 * width, self.site.max() + 1)
        self.queues = nn.ModuleList(KeyQueue(settings.queue, width) for _ in MODALITIES)

        generator = step_generator(seed, _STAGE, settings.steps)
        self.probe = LinearProbe(visits, targets, generator)
        watched = self.probe.rows
        if not len(watched):
            watched = np.array([rows[0] for rows in self.sampler.draw(generator, _WATCHED)])
        self.validation = Views.of(watched, self.present)

    def plan(self, step: int) -> Views:
        """For each person: two views of each scan of one visit, and one of each at another day."""
        generator = step_generator(self.seed, _STAGE, step)
        weights = self.schedule.weights
        anchors, others = [], []
        for rows in self.sampler.draw(generator, self.schedule.batch):
            anchor, *rest = generator.permutation(rows)
            anchors.append(anchor)
            others += [row for row in rest if self._follows_up(anchor, row)][:1]
        parts = {Part.ANCHOR: anchors, Part.KEY: anchors}
        if weights.long or weights.long_cross:
            parts[Part.OTHER] = others
        views = Views.joined(
            [
                Views.of(np.array(rows, dtype=int), self.present, part)
                for part, rows in parts.items()
            ]
        )
        return replace(views, draws=generator.random((len(views), DRAWS)))

    def encoders_for(self, part: Part) -> Encoders:
        return self.momentum if part == Part.KEY else self.network

    def loss(self, features: Tensor, views: Views, step: int) -> dict[str, Tensor]:
        """Eq. 7: the weighted sum of the six terms."""
        is_key = views.part == Part.KEY
        anchors, keys = np.flatnonzero(views.part == Part.ANCHOR), np.flatnonzero(is_key)
        online = np.flatnonzero(~is_key)
        z = features.new_zeros(len(views), self.network.architecture.network.embedding)
        z[online] = self.network.embed(features[online], views.modality[online])
        z[keys] = self.momentum.embed(features[keys].detach(), views.modality[keys])
        terms = self._contrastive(z, views) | self._longitudinal(z, views)
        terms["byol"] = regress_to(self.predictor(z[anchors]), z[keys])
        terms["site"] = self._site(z[anchors], views[anchors], step)
        weights = self.schedule.weights.model_dump()
        return {
            "loss": torch.stack([w * terms[name] for name, w in weights.items()]).sum(),
            **terms,
        }

    @torch.no_grad()
    def after_step(self) -> None:
        following, leading = list(self.momentum.parameters()), list(self.network.parameters())
        torch._foreach_lerp_(following, leading, 1 - self.schedule.momentum)  # type: ignore[arg-type]

    def validate(self, features: Tensor) -> dict[str, float]:
        measures = self.probe(VisitFeatures.of(features, self.validation))
        z = self.network.embed(features, self.validation.modality)
        for number, modality in enumerate(MODALITIES):
            chosen = self.validation.where(number, Part.ANCHOR)
            if len(set(self.person[self.validation.row[chosen]])) > 2:
                spread, rank = spread_and_rank(z[chosen])
                measures |= {f"spread/{modality}": spread, f"rank/{modality}": rank}
                if spread < _COLLAPSED:
                    raise TrainingError(
                        f"Pretraining stopped: the {modality.upper()} embeddings have collapsed "
                        f"(spread {spread:.1e}). The last good checkpoint is kept. Raise "
                        "`intra`, or lower `long`, `byol` or the learning rate."
                    )
        return measures

    def _follows_up(self, one: int, other: int) -> bool:
        """Rescans do not, and each cohort counts days from its own first visit."""
        apart = abs(self.days[one] - self.days[other]) >= 1
        return apart and self.cohort[one] == self.cohort[other]

    def _contrastive(self, z: Tensor, views: Views) -> dict[str, Tensor]:
        """Eq. 1 sets anchors against their own modality's keys, and Eq. 2 against the other's."""
        people = _like(z, self.person[views.row])
        terms: dict[str, list[Tensor]] = {"intra": [], "cross": []}
        for modality, queue in enumerate(self.queues):
            fresh = views.where(modality, Part.KEY)
            keys, owners = queue(z[fresh].detach(), people[fresh])
            for name, source in (("intra", modality), ("cross", MRI + PET - modality)):
                anchors = views.where(source, Part.ANCHOR)
                paired, positive = _matches(views.row[anchors], views.row[fresh])
                chosen, tau = anchors[paired], self.schedule.temperature
                terms[name].append(
                    info_nce(z[chosen], people[chosen], keys, owners, _like(z, positive), tau)
                )
        return {name: mean_of(*parts) for name, parts in terms.items()}

    def _longitudinal(self, z: Tensor, views: Views) -> dict[str, Tensor]:
        """Eq. 3 pairs two visits in one modality (and tracer), and Eq. 4 MRI with PET."""
        anchors, others = (np.flatnonzero(views.part == p) for p in (Part.ANCHOR, Part.OTHER))
        first, second = _matches(self.person[views.row[anchors]], self.person[views.row[others]])
        first, second = anchors[first], others[second]
        one, two = views[first], views[second]
        gap = z.new_tensor((self.days[one.row] - self.days[two.row]) / DAYS_PER_MONTH)
        alike = one.modality == two.modality
        comparable = (one.modality == MRI) | (self.tracer[one.row] == self.tracer[two.row])
        return {
            name: longitudinal(z[first[on]], z[second[on]], gap[on], self.schedule.gap_months)
            for name, on in (("long", alike & comparable), ("long_cross", ~alike))
        }

    def _site(self, z: Tensor, anchors: Views, step: int) -> Tensor:
        if not self.site_term_acts:
            return z.new_zeros(())
        hints = z.new_tensor(self.hints[anchors.row])
        sites = _like(z, self.site[anchors.row, anchors.modality])
        return site_loss(self.adversary, z, hints, sites, reversal_ramp(step / self.schedule.steps))


def _sites(visits: pd.DataFrame, rows: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, bool]:
    """Number each training scan's (cohort, site, scanner), and say if a modality has several."""
    numbers: dict[tuple[str, ...], int] = {}
    sites, several = np.zeros(present.shape, dtype=int), False
    for column, modality in enumerate(MODALITIES):
        scans = rows[present[rows, column]]
        places = visits[["cohort", "site", SCANNER_COLUMNS[modality]]].iloc[scans].to_numpy()
        sites[scans, column] = [numbers.setdefault(tuple(p), len(numbers)) for p in places]
        several |= len(set(sites[scans, column])) > 1
    return sites, several


def _matches(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the positions (i, j) at which left[i] equals right[j]."""
    return np.nonzero(left[:, None] == right)


def _like(tensor: Tensor, numbers: np.ndarray) -> Tensor:
    return torch.as_tensor(numbers, device=tensor.device)
