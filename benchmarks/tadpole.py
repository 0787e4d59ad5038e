"""The forecaster on invented people, with and without a scan that shows their pace of decline."""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from tests.support.tadpole import courses, observed

from benchmarks.case import Case
from cingulum.learning.progression import Forecaster
from cingulum.workflows.tadpole.submission import DAYS, later_visits, score, submission

_MOST, _TESTED = 1700, 1000


def cases() -> Iterator[Case]:
    visits = observed(courses(_MOST + _TESTED))
    visits["number"] = pd.factorize(visits["person"])[0]
    tested = pd.Index(visits["person"][visits["number"] >= _MOST].unique())
    first = visits.drop_duplicates("person")
    none, noise = (
        first[["person", "day", "known"]],
        np.random.default_rng(0).normal(size=len(first)),
    )
    kinds = {
        "no scans": none,
        "telling scans": none.assign(output=first["pace"] + 0.05 * noise),
        "useless scans": none.assign(output=noise),
    }
    for people in (50, _MOST):
        for kind, scans in kinds.items():
            start = time.process_time()
            past = visits[(visits["number"] < people) & (visits["day"] < 0)]
            forecaster = Forecaster(past, scans[first["number"] < people / 5])
            table = submission(tested.to_series(), forecaster.forecast(visits, scans, tested, DAYS))
            scores = score(table, later_visits(visits, tested))
            note = ", ".join(f"{name} {e.value:.3f}" for name, e in scores.items())
            name = f"TADPOLE from {people} invented people, {kind}"
            yield Case(name, time.process_time() - start, None, None, None, "CPU s", note)
