"""Which people a step sees: a pure function of seed and step."""

import numpy as np
import pandas as pd

_SITE_TEMPERING = 0.5


def step_generator(seed: int, stage: int, step: int) -> np.random.Generator:
    return np.random.default_rng([seed, stage, step])


class PersonSampler:
    """Draws people without replacement.

    Every cohort gets an equal share. Within one, a site of n people gets a share that goes with
    the square root of n. A person belongs to the cohort and site of their first row.
    """

    def __init__(self, visits: pd.DataFrame, rows: np.ndarray) -> None:
        chosen = visits.iloc[rows].assign(row=rows)
        self.rows = [group.to_numpy() for _, group in chosen.groupby("person")["row"]]
        people = chosen.groupby("person")[["cohort", "site"]].first()
        size = people.groupby(["cohort", "site"])["site"].transform("size").astype(float)
        weight = size ** (_SITE_TEMPERING - 1)
        self._weight = (weight / weight.groupby(people["cohort"]).transform("sum")).to_numpy()

    def draw(self, generator: np.random.Generator, count: int) -> list[np.ndarray]:
        """Return the rows of each of `count` different people, or of all if there are fewer."""
        arrival = generator.exponential(size=len(self.rows)) / self._weight
        first = np.argpartition(arrival, min(count, len(arrival)) - 1)[:count]
        return [self.rows[person] for person in np.sort(first)]
