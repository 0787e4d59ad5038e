"""Whether training that died starts again. A long run on spot machines dies often, and gets on."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cingulum.workflows.experiment import Experiment


class Restarts:
    """Counts an experiment's deaths since its last new checkpoint. Make it before the first try."""

    def __init__(self, experiment: "Experiment") -> None:
        self._experiment, self._stored, self.deaths = experiment, experiment.stored(), 0

    def allow(self, *, retried: bool = False) -> bool:
        """Note a death. `retried` means that Ray has already spent `max_failures` on restarts."""
        before, self._stored = self._stored, self._experiment.stored()
        most = self._experiment.job.resources.max_failures
        self.deaths = 1 if self._stored != before else self.deaths + 1 + most * retried
        return self.deaths <= most
