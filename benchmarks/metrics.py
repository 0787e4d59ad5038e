"""Bootstrap intervals for 2,000 synthetic subjects, against a loop over the usual libraries."""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn import metrics as sk
from sksurv import metrics as sksurv
from sksurv.util import Surv

from benchmarks.case import Case
from cingulum.metrics import reliability, suites
from cingulum.metrics.bootstrap import SAMPLES, Bootstrap
from cingulum.metrics.weights import Array, Measure

SUBJECTS = 2000
TIMES = np.arange(6.0, 37, 6)


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    risk = rng.normal(size=SUBJECTS)
    score = 1 / (1 + np.exp(-risk))
    onset, end = rng.exponential(50 / np.exp(risk)), rng.uniform(1, 90, SUBJECTS)
    data = (
        rng.random(SUBJECTS) < score,
        score,
        np.minimum(onset, end),
        onset <= end,
        np.exp(-np.exp(risk)[:, None] * TIMES / 50),
        risk[:, None] + 0.3 * rng.normal(size=(SUBJECTS, 2)),
    )

    start = time.process_time()
    estimates = Bootstrap(np.zeros(SUBJECTS)).estimates(_measures(*data))
    ours = time.process_time() - start

    start = time.process_time()
    samples = (rng.integers(SUBJECTS, size=SUBJECTS) for _ in range(SAMPLES))
    draws = pd.DataFrame(_peer(*(column[rows] for column in data)) for rows in samples)
    intervals = draws.quantile([0.025, 0.975])
    peer = time.process_time() - start

    gap = max(
        np.abs(intervals[name] - [estimates[name].low, estimates[name].high]).max()
        for name in draws
    )
    note = (
        f"synthetic data; {len(estimates)} metrics of ours, {draws.shape[1]} in a loop over "
        f"scikit-learn and scikit-survival; interval ends differ by at most {gap:.3f}"
    )
    yield Case("all intervals, 2,000 subjects", ours, peer, peer / ours, 10, "CPU seconds", note)


def _measures(
    label: Array, score: Array, months: Array, event: Array, survival: Array, rescans: Array
) -> dict[str, Measure]:
    return (
        suites.binary(label, score, score >= 0.5)
        | suites.risks(months, event, score, suites.HORIZONS)
        | suites.curves(months, event, survival, TIMES, 36)
        | {"icc": Measure(reliability.icc31, rescans)}
    )


def _peer(
    label: Array, score: Array, months: Array, event: Array, survival: Array, rescans: Array
) -> dict[str, float]:
    """One resample, each library called as few times as it can be.

    ICC and ECE are left out, in the peer's favour.
    """
    by_class = sk.precision_recall_fscore_support(label, score >= 0.5)
    (_, precision), (specificity, sensitivity), (_, f1), _ = by_class
    false_positive, true_positive, _ = sk.roc_curve(label, score, drop_intermediate=False)
    y = Surv.from_arrays(event, months)
    aucs = sksurv.cumulative_dynamic_auc(y, y, score, suites.HORIZONS)[0]
    brier = sksurv.brier_score(y, y, survival, TIMES)[1]
    return {
        "auc": sk.auc(false_positive, true_positive),
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": precision,
        "f1": f1,
        "sensitivity_at_80_specificity": true_positive[false_positive <= 0.2].max(),
        "c_index": sksurv.concordance_index_censored(event, months, score)[0],
        **{f"auc_at_{t:g}": auc for t, auc in zip(suites.HORIZONS, aucs, strict=True)},
        "brier_at_36": brier[-1],
        "integrated_brier_at_36": np.trapezoid(brier, TIMES) / np.ptp(TIMES),
    }
