"""Forward and backward passes whose result does not depend on workers or micro-batches."""

import math
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial

import numpy as np
import torch
from torch import Tensor

from cingulum.learning.augment import augment
from cingulum.learning.features import VisitFeatures
from cingulum.learning.feed import Batch, Feed
from cingulum.learning.hardware import (
    activation_bytes,
    exact_float32,
    graphs_that_fit,
    memory_budget,
    uses_bfloat16,
    views_in_a_pass,
)
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.objective import Objective
from cingulum.learning.settings import Augmentation, Execution
from cingulum.learning.views import Part, Views
from cingulum.records.visits import MODALITIES, Modality

_PIECE_PER_RANK = 16  # views that a rank encodes at a time when nothing is learned


class Passes:
    """Computes an objective's gradients on one rank. They are views of one flat `gradient`."""

    def __init__(self, objective: Objective, feed: Feed, execution: Execution) -> None:
        self.objective, self.feed, self.ranks = objective, feed, feed.ranks
        self.bfloat16 = uses_bfloat16(execution.precision, self.ranks.device)
        self.micro_batch = self._room = execution.micro_batch
        architecture = objective.encoders_for(Part.ANCHOR).architecture
        self._voxels = math.prod(architecture.shape)
        self._whole_batch = objective.whole_batch or architecture.network.norm == "dsbn"
        feed.compiled = execution.compile
        for part in Part:
            for backbone in objective.encoders_for(part).backbones.values():
                backbone.checkpointing = execution.activation_checkpointing  # type: ignore[assignment]
                backbone.compiled = feed.compiled and not self._whole_batch  # type: ignore[assignment]
        self.parameters = [p for p in objective.parameters() if p.requires_grad]
        sizes = [parameter.numel() for parameter in self.parameters]
        self.gradient = self.parameters[0].new_zeros(sum(sizes))
        for parameter, piece in zip(self.parameters, self.gradient.split(sizes), strict=True):
            parameter.grad = piece.view_as(parameter)

    def gradients(self, batch: Batch, step: int) -> dict[str, Tensor]:
        """Leave the gradient of the global batch's loss on every rank, and return its terms.

        All ranks' features are gathered, the loss is differentiated with respect to them, and each
        rank carries its own rows back through its encoders. Views whose graphs do not fit are
        encoded without one at first, and again once their gradient is known.
        """
        views, encoders_for = batch.views, self.objective.encoders_for
        self.gradient.zero_()
        features = self.gradient.new_zeros(len(views), encoders_for(Part.ANCHOR).features)
        size, room = self._capacity(batch)
        encodings, again = [], []
        for chunk in _chunks(batch, size):
            learns = _learns(encoders_for(Part(views.part[chunk[0]])))
            keep = learns and len(chunk) <= room
            with torch.set_grad_enabled(keep):
                encodings.append((chunk, self._encode(batch, chunk)))
            if keep:
                room -= len(chunk)
            elif learns:
                again.append(len(encodings) - 1)
        for chunk, encoded in encodings:  # Indexing waits for a GPU, so it comes after all passes.
            features[chunk] = encoded.detach()

        terms = self.objective.loss(self.ranks.sum_(features).requires_grad_(), views, step)
        terms["loss"].backward()
        if not self.ranks.leads:  # Every rank now holds the heads' whole gradient; count it once.
            self.gradient.zero_()
        assert features.grad is not None
        returning = [features.grad[chunk] for chunk, _ in encodings]
        for (_, encoded), gradient in zip(encodings, returning, strict=True):
            if encoded.requires_grad:
                encoded.backward(gradient)
        for position in again:
            self._encode(batch, encodings[position][0]).backward(returning[position])
        self.ranks.sum_(self.gradient)
        return {name: term.detach() for name, term in terms.items()}

    def _encode(self, batch: Batch, chunk: np.ndarray) -> Tensor:
        encoders = self.objective.encoders_for(Part(batch.views.part[chunk[0]]))
        return _encode(
            encoders, self.feed, batch, chunk, self.bfloat16, self.objective.augmentation
        )

    def _capacity(self, batch: Batch) -> tuple[int, int]:
        """Return the views in one pass, and how many views' graphs may be held at once."""
        if self._whole_batch:
            return len(batch.views), len(batch.views)
        learning = (
            c for c in _chunks(batch, len(batch.views)) if batch.views.part[c[0]] != Part.KEY
        )
        if self.micro_batch is None and (alike := next(learning, None)) is not None:
            budget = memory_budget(self.gradient.nbytes, self.ranks.device)
            kept = self._kept_bytes(batch, alike[:1])
            self.micro_batch = views_in_a_pass(budget, kept, self._voxels)
            if self.feed.compiled:  # One view is never compiled, and compiled passes keep less.
                kept = self._kept_bytes(batch, alike[: self.micro_batch])
            self._room = graphs_that_fit(budget, kept, self._voxels, self.micro_batch)
        return self.micro_batch or 1, self._room or 1

    def _kept_bytes(self, batch: Batch, chunk: np.ndarray) -> float:
        return activation_bytes(lambda: self._encode(batch, chunk)) / len(chunk)


def inference_plan(views: Views, feed: Feed) -> list[Views]:
    return list(views.pieces(_PIECE_PER_RANK * feed.ranks.world))


@torch.no_grad()
def infer(
    encoders: Encoders, feed: Feed, batches: Iterator[Batch], size: int, bfloat16: bool = False
) -> Tensor:
    """Return the features [views, F] of `batches` on every rank, encoding `size` at a time."""
    gathered = [torch.zeros(0, encoders.features, device=feed.ranks.device)]
    for batch in batches:
        gathered.append(gathered[0].new_zeros(len(batch.views), encoders.features))
        for chunk in _chunks(batch, size):
            gathered[-1][chunk] = _encode(encoders, feed, batch, chunk, bfloat16, {})
    return feed.ranks.sum_(torch.cat(gathered))


def exact_features(encoders: Encoders, feed: Feed, views: Views) -> VisitFeatures:
    """Encode unaugmented scans one at a time in float32, so that nothing else can sway them."""
    with exact_float32(), closing(feed.stream(inference_plan(views, feed))) as batches:
        features = infer(encoders.to(feed.ranks.device).eval(), feed, batches, 1)
    return VisitFeatures.of(features, views)


def _encode(
    encoders: Encoders,
    feed: Feed,
    batch: Batch,
    chunk: np.ndarray,
    bfloat16: bool,
    augmentation: Mapping[Modality, Augmentation],
) -> Tensor:
    views = batch.views[chunk]
    modality, volumes, scanners = feed.load(batch, views)
    change = None
    if views.draws is not None:
        settings = augmentation[modality]
        change = partial(augment, draws=views.draws, settings=settings, voxel_mm=feed.voxel_mm)
    with torch.autocast(volumes.device.type, torch.bfloat16, enabled=bfloat16):
        return encoders(modality, volumes, scanners, change)


def _chunks(batch: Batch, size: int) -> Iterator[np.ndarray]:
    """Split this rank's views into groups of at most `size` that one backbone encodes."""
    mine = batch.views[batch.mine]
    for is_key in (True, False):
        for modality in range(len(MODALITIES)):
            alike = batch.mine[(mine.modality == modality) & ((mine.part == Part.KEY) == is_key)]
            yield from (alike[start : start + size] for start in range(0, len(alike), size))


def _learns(encoders: Encoders) -> bool:
    return next(encoders.backbones.parameters()).requires_grad
