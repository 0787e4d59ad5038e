"""Sums over all voxels of thousands of scans, of which only a block is ever in memory."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np
import torch
from torch import Tensor

from cingulum.learning.feed import Feed
from cingulum.learning.networks.encoders import centred
from cingulum.learning.passes import inference_plan
from cingulum.learning.views import Views

BLOCK_BYTES = 2 * 2**30


def gram(feed: Feed, views: Views, mean: Tensor, block_bytes: int = BLOCK_BYTES) -> np.ndarray:
    """Return [V, V]: the products of one modality's scans, less their `mean`, where it is not 0.

    Each pass keeps a block of scans, and streams past it all that come after.
    """
    voxels = int(mean.count_nonzero())
    size = max(block_bytes // (4 * max(voxels, 1)), 1)
    block = mean.new_empty(min(size, len(views)), voxels)
    products = np.zeros((len(views), len(views)))
    for start in range(0, len(views), size):
        for at, scans in _centred(feed, views[start:], mean):
            room = block[at : at + len(scans)]
            room.copy_(scans[: len(room)])
            kept = block[: at + len(scans)]
            rows, columns = (
                slice(start + at, start + at + len(scans)),
                slice(start, start + len(kept)),
            )
            products[rows, columns] = (scans @ kept.T).cpu().numpy()
    return np.tril(products) + np.tril(products, -1).T


def weighted_sums(feed: Feed, views: Views, mean: Tensor, weights: np.ndarray) -> Tensor:
    """Return [k, all voxels]: for each row of `weights` [k, V], that sum of `gram`'s scans."""
    inside = mean.flatten() != 0
    total = mean.new_zeros(len(weights), int(inside.sum()))
    for at, scans in _centred(feed, views, mean):
        total.addmm_(scans.new_tensor(weights[:, at : at + len(scans)]), scans)
    sums = mean.new_zeros(len(weights), len(inside))
    sums[:, inside] = total
    return sums


def _centred(feed: Feed, views: Views, mean: Tensor) -> Iterator[tuple[int, Tensor]]:
    """Yield the position of each few scans, and their [B, voxels of the brain]."""
    inside, at = torch.nonzero(mean.flatten())[:, 0], 0
    with closing(feed.stream(inference_plan(views, feed))) as batches:
        for batch in batches:
            scans = feed.load(batch, batch.views)[1].flatten(1).index_select(1, inside)
            yield at, centred(scans, mean.flatten()[inside])
            at += len(batch.views)
