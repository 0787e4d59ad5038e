"""Voxel-wise ComBat, fitted from sums over chunks of scans.

A scan of batch b with covariates x has, at each voxel, y = α + x·β + σ·γ_b + σ·√δ_b·ε. Three passes
give α, then β, then each batch's residual moments, from which empirical Bayes gives γ and δ. No
pass holds more than one scan, so memory follows the voxels and batches, never the scans.

A voxel can be missing (NaN) in a scan, as at the edge of a person's own brain mask. With none
missing, this is the standard parametric ComBat.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from neuroCombat.neuroCombat import aprior, bprior, postmean, postvar
from scipy.linalg import pinv

from cingulum.records.errors import InputError
from cingulum.records.mapper import Mapper

Load = Callable[[Any], np.ndarray]  # a scan's voxels as one vector, NaN where it has none
NEGLIGIBLE = 1e-6  # a singular value of the covariates below this is rounding
_CHUNK = 32
_TOLERANCE = 1e-5
_MAX_ITERATIONS = 200


@dataclass(frozen=True)
class Batch:
    """Scans of one scanner, and their covariates [n, C], centred over all fitted scans."""

    scans: Sequence[Any]
    covariates: np.ndarray
    mean_only: bool = False
    fitted: bool = True  # False: it gets a shift, and changes nothing for the other batches


@dataclass(frozen=True)
class Combat:
    """Adjusts the V `voxels` as y + (y − α − x·β) · stretch_b − offset_b. Others pass through."""

    voxels: np.ndarray  # [V] indices
    mean: np.ndarray  # [V] α
    slopes: np.ndarray  # [C, V] β
    stretch: np.ndarray  # [B, V] 1/√δ − 1, in float16 like the volumes unless asked otherwise
    offset: np.ndarray  # [B, V] σ·γ/√δ


def within_batches(batches: Sequence[Batch]) -> np.ndarray:
    """Return the fitted covariates less their batch's mean: all that β can be learnt from."""
    return np.concatenate([b.covariates - b.covariates.mean(0) for b in batches if b.fitted])


def slope_weights(batches: Sequence[Batch]) -> np.ndarray:
    """Return W [n, C] with β = Wᵀ·y. A covariate that is constant or redundant adds nothing."""
    return pinv(within_batches(batches), atol=NEGLIGIBLE).T


def fit_combat(
    load: Load, batches: Sequence[Batch], mapper: Mapper, dtype: type = np.float16
) -> Combat:
    """Fit on the voxels that vary and are present in at least half of the fitted scans."""
    scans = [scan for batch in batches if batch.fitted for scan in batch.scans]
    count, total = _add_up(mapper(partial(_totals, load), _chunks(scans)))
    voxels = np.flatnonzero(2 * count >= len(scans)).astype(np.int32)
    mean = total[voxels] / count[voxels]

    # A missing voxel counts as the mean, which shrinks β by the share that is missing. The last
    # factor undoes that.
    weights = slope_weights(batches)
    slopes = np.zeros((0, len(voxels)), np.float32)
    if weights.size:
        work = partial(_weighted, load, voxels, mean)
        (slopes,) = _add_up(mapper(work, _chunks(list(zip(scans, weights, strict=True)))))
        slopes = (slopes * len(scans) / count[voxels]).astype(np.float32)

    moments = list(_batch_moments(partial(_residuals, load, voxels, mean, slopes), batches, mapper))
    squares = np.zeros(len(voxels))
    for batch, (_, _, its_squares) in zip(batches, moments, strict=True):
        squares += its_squares * batch.fitted
    sd = np.sqrt(squares / count[voxels])
    varies = sd > 1e-6 * np.abs(mean) + 1e-12
    if varies.sum() < 2:
        raise InputError("ComBat found no voxels that vary within a scanner. Turn `combat` off.")

    sd = sd[varies]
    stretch: np.ndarray = np.zeros((len(batches), len(sd)), dtype)
    offset = np.zeros_like(stretch)
    for index, batch in enumerate(batches):
        n, its_mean, its_squares = (part[varies].astype(float) for part in moments.pop(0))
        gamma, delta = _shrink(n, its_mean / sd, its_squares / sd**2, batch.mean_only)
        stretch[index], offset[index] = delta**-0.5 - 1, sd * gamma * delta**-0.5
    return Combat(
        voxels[varies], mean[varies].astype(np.float32), slopes[:, varies], stretch, offset
    )


def _shrink(
    n: np.ndarray, mean: np.ndarray, squares: np.ndarray, mean_only: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return a batch's empirical-Bayes γ and δ, from its standardised residuals at each voxel.

    `squares` is the sum of squares about `mean`. The priors are estimated across voxels.
    """
    seen = n > 1
    if seen.sum() < 2:
        return np.zeros_like(mean), np.ones_like(mean)
    centre, spread = mean[seen].mean(), mean[seen].var(ddof=1)
    variances = squares[seen] / (n[seen] - 1)
    if mean_only or variances.var() == 0:
        return postmean(mean, centre, n, 1.0, spread), np.ones_like(mean)

    a, b = aprior(variances), bprior(variances)
    delta = np.ones_like(mean)
    for _ in range(_MAX_ITERATIONS):
        gamma = postmean(mean, centre, n, delta, spread)
        previous, delta = delta, postvar(squares + n * (mean - gamma) ** 2, n, a, b)
        if np.abs(delta / previous - 1).max() < _TOLERANCE:
            break
    return postmean(mean, centre, n, delta, spread), delta


def _batch_moments(
    work: Callable[[Any], Any], batches: Sequence[Batch], mapper: Mapper
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield each batch's count, mean residual and sum of squares about that mean, compactly."""
    chunks = [_chunks(list(zip(b.scans, b.covariates, strict=True))) for b in batches]
    results = iter(mapper(work, [chunk for its_chunks in chunks for chunk in its_chunks]))
    for batch, its_chunks in zip(batches, chunks, strict=True):
        n, total, squares = _add_up(islice(results, len(its_chunks)))
        mean = total / np.maximum(n, 1)
        squares = np.maximum(squares - n * mean**2, 0)
        counts = n.astype(np.min_scalar_type(len(batch.scans)))
        yield counts, mean.astype(np.float32), squares.astype(np.float32)
    next(results, None)  # lets the mapper finish


def _totals(load: Load, scans: Sequence[Any]) -> list[np.ndarray]:
    count, total = _add_up(map(_present, map(load, scans)))
    return [count.astype(np.uint8), total]


def _weighted(
    load: Load, voxels: np.ndarray, mean: np.ndarray, chunk: Sequence[tuple[Any, np.ndarray]]
) -> list[np.ndarray]:
    total = np.zeros((len(chunk[0][1]), len(voxels)), np.float32)
    for scan, weights in chunk:
        centred = _present(load(scan)[voxels] - mean)[1].astype(np.float32)
        for row, weight in zip(total, weights.tolist(), strict=True):
            row += weight * centred
    return [total]


def _residuals(
    load: Load,
    voxels: np.ndarray,
    mean: np.ndarray,
    slopes: np.ndarray,
    chunk: Sequence[tuple[Any, np.ndarray]],
) -> list[np.ndarray]:
    residuals = (load(scan)[voxels] - mean - x.astype(np.float32) @ slopes for scan, x in chunk)
    count, total, squares = _add_up((n, r, r * r) for n, r in map(_present, residuals))
    return [count.astype(np.uint8), total, squares]


def _present(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present = ~np.isnan(values)
    return present, np.where(present, values, 0)


def _add_up(parts: Iterable[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """Sum tuples of arrays position by position, in float64."""
    totals: list[np.ndarray] = []
    for part in parts:
        totals = totals or [np.zeros(array.shape) for array in part]
        for total, array in zip(totals, part, strict=True):
            total += array
    return totals


def _chunks(items: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK)]
