"""Averages of the loss terms, throughput and data wait over a stretch of steps."""

import time
from collections import Counter
from collections.abc import Mapping

from cingulum.learning.feed import Feed


class Meter:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._reset()

    def add(self, terms: Mapping[str, float], volumes: int) -> None:
        self._sums.update(terms)
        self._steps += 1
        self._volumes += volumes

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    def read(self) -> dict[str, float]:
        """Return the figures since the last reading.

        Volumes are the views of all ranks, and the wait is this rank's share of the time. The time
        includes validation, which users pay for too.
        """
        figures = {name: total / self._steps for name, total in self._sums.items()}
        figures["volumes_per_second"] = self._volumes / self.seconds
        figures["data_wait"] = (self._feed.waited - self._waited) / self.seconds
        self._reset()
        return figures

    def _reset(self) -> None:
        self._sums: Counter[str] = Counter()
        self._steps = self._volumes = 0
        self._start, self._waited = time.perf_counter(), self._feed.waited
