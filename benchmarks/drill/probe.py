"""Loaded into the drill's workers by Ray Train: notes each step, and slows the steps on demand."""

import os
import time
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray.train.v2._internal.execution.callback import WorkerCallback

from benchmarks.drill.journal import FOLDER, Journal, Step


class Probe(WorkerCallback):
    def after_init_train_context(self) -> None:
        from cingulum.distributed import mapping
        from cingulum.workflows.recording import Recorder

        record, journal = Recorder.__call__, Journal(Path(os.environ[FOLDER]))
        streams = mapping.map_bytes = mock.Mock(wraps=mapping.map_bytes)

        def note(recorder: Any, stage: str, state: Any) -> None:
            record(recorder, stage, state)
            job, ranks = recorder._experiment.job.name, recorder._ranks
            where = ray.util.get_node_ip_address(), os.getpid(), ranks.rank, ranks.world
            journal.add(Step(time.time(), job, stage, state.step, *where, streams.called))

        Recorder.__call__ = note
