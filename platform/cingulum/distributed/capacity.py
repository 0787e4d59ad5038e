"""Whether a cluster can ever hold a job. These are functions of plain descriptions of nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cingulum.distributed.settings import COMPUTE_LABEL, Resources, on_labels
from cingulum.records.errors import InputError, Refusal

NODE_ID = "ray.io/node-id"
_NOT_SPOT = {"ray.io/market-type": "!spot"}


@dataclass(frozen=True)
class Nodes:
    """A running node, or the `count` equal ones that an autoscaler may start."""

    name: str
    resources: Mapping[str, float]
    labels: Mapping[str, str] = field(default_factory=dict)
    count: int = 1

    @property
    def head(self) -> bool:
        return "node:__internal_head__" in self.resources

    def room(self, wanted: Resources) -> int:
        """Count the workers that fit on one of these nodes when it is idle."""
        if not selects(wanted.labels, self.labels):
            return 0
        fit = self.resources.get("CPU", 0) // (wanted.cpus_per_worker or 1)
        return int(min(fit, self.resources.get("GPU", 0)) if wanted.gpu else fit)


@dataclass(frozen=True)
class Capacity:
    running: Sequence[Nodes]
    startable: Sequence[Nodes] = ()  # by the autoscaler, those that it has started included
    most_started: int = 0

    @classmethod
    def of(cls, running: Sequence[Nodes], autoscaling: Mapping[str, Any]) -> "Capacity":
        """Read an autoscaler's configuration, in the format of Ray's cluster launcher."""
        most = autoscaling.get("max_workers", 0)
        startable = [
            Nodes(name, kind.get("resources", {}), kind.get("labels", {}), count)
            for name, kind in autoscaling.get("available_node_types", {}).items()
            if (count := kind.get("max_workers", most))
        ]
        return cls(running, startable, most)

    def room(self, wanted: Resources) -> int:
        """Count the workers that fit on the idle cluster at its largest."""
        grown, left = sum(n.room(wanted) for n in self.running if n.head), self.most_started
        for nodes in sorted(self.startable, key=lambda n: -n.room(wanted)):
            grown += min(nodes.count, left) * nodes.room(wanted)
            left = max(left - nodes.count, 0)
        return max(grown, sum(node.room(wanted) for node in self.running))

    def fit(self, wanted: Resources) -> Resources:
        """Settle the defaults, and raise if the job would wait for ever."""
        if not any(selects(wanted.labels, n.labels) for n in (*self.running, *self.startable)):
            raise self._no_such_node(wanted.labels)
        self._require_memory(wanted.labels)
        if wanted.address and not wanted.workers:  # Others may need the rest.
            wanted = wanted.model_copy(update={"workers": 1})
        if wanted.gpu is None:
            any_gpu = self.room(Resources(gpu=True, labels=wanted.labels)) > 0
            wanted = wanted.model_copy(update={"gpu": any_gpu})
        if (room := self.room(wanted)) < (wanted.min_workers or wanted.workers or 1):
            grown = ", with every node that its autoscaler may add," if self.startable else ""
            remedy = "Lower `resources.workers` or `min_workers`"
            if not room:
                remedy = "Change `resources.gpu`, `cpus_per_worker` or `labels`"
            raise InputError(
                f"The job needs {wanted}, and the cluster{grown} has room for {room}. "
                f"{remedy}, or add nodes."
            )
        return wanted

    def for_driver(self, labels: dict[str, str]) -> dict[str, str]:
        """Select the longest-lived nodes that `labels` allow. No labels means the head."""
        if any(node.head and selects(labels, node.labels) for node in self.running):
            return {}
        steady = _NOT_SPOT | labels
        found = any(selects(steady, n.labels) for n in (*self.running, *self.startable))
        return steady if found else labels

    def _require_memory(self, labels: dict[str, str]) -> None:
        """Preprocessing reserves memory, so it cannot start a type of node that declares none."""
        kinds = [n for n in (*self.startable, *self.running) if n.room(Resources(labels=labels))]
        if kinds and not any(n.resources.get("memory") for n in kinds):
            raise InputError(
                f"The autoscaler would never start a node of type {kinds[0].name} for this job. "
                "Give `memory`, in bytes, among that type's `resources`."
            )

    def _no_such_node(self, labels: dict[str, str]) -> Exception:
        every = (*self.running, *self.startable)
        seen = {f"{key}={n.labels[key]}" for n in every for key in labels if key in n.labels}
        message = f"The job must run{on_labels(labels)}. The cluster has none, and can start none. "
        message += f"Its nodes have {', '.join(sorted(seen))}. " if seen else ""
        if place := labels.get(COMPUTE_LABEL):
            return Refusal(
                f"{message}`use.compute` promises the licences that the data stays at {place}. "
                f"Start the nodes that are there with `--labels {COMPUTE_LABEL}={place}`, or "
                "use another cluster."
            )
        return InputError(f"{message}Change `resources.labels`.")


def selects(selector: Mapping[str, str], labels: Mapping[str, str]) -> bool:
    """Say whether a node's labels meet a Ray label selector: `a`, `!a`, `in(a,b)` or `!in(a,b)`."""

    def holds(key: str, condition: str) -> bool:
        values = condition.removeprefix("!").removeprefix("in(").removesuffix(")").split(",")
        return (labels.get(key) in [v.strip() for v in values]) != condition.startswith("!")

    return all(holds(key, condition) for key, condition in selector.items())
