"""A stage's history as a TensorBoard event file in its result's folder."""

import io
import re
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from cingulum.store.sources import is_remote
from cingulum.store.workspace import Workspace

_TAGS = {
    "loss": "loss/total",
    "score": "score/total",
    "volumes_per_second": "speed/volumes_per_second",
    "data_wait": "speed/data_wait",
    "gradient_norm": "optimiser/gradient_norm",
    "step": "progress/step",
}


def tag(name: str) -> str:
    """Return `group/name` for an entry of a history. Any other bare name is a loss term."""
    return _TAGS.get(name) or (name if "/" in name else f"loss/{name}")


class EventFile:
    """One attempt's file, which empties those of earlier attempts.

    It starts from the checkpoint's history, so no step is missing that a killed attempt had not
    written yet, and none appears twice because it was done twice.
    """

    def __init__(self, result_folder: Workspace, run: str) -> None:
        self._folder = result_folder / "tensorboard"
        self._base = f"events.out.tfevents.{time.time_ns()}.{uuid.uuid4().hex[:8]}"
        self._name = f"{re.sub(r'[^A-Za-z0-9_=-]+', '-', run)[:100] or 'job'}/{self._base}"
        self._bytes = io.BytesIO()
        self._records = self._stored = 0
        self._add(file_version="brain.Event:2")
        self._add(session_log=SessionLog(status=SessionLog.START))  # Open readers then start anew.

    def extend(self, history: Sequence[Mapping[str, float]]) -> None:
        """Take the records of `history` that are new."""
        for record in history[self._records :]:
            values = [
                Summary.Value(tag=tag(name), simple_value=value)
                for name, value in record.items()
                if name != "step"
            ]
            self._add(step=int(record["step"]), summary=Summary(value=values))
            self._records += 1

    def flush(self) -> None:
        """Store what is new. After a failure, the next call makes up for it."""
        if self._stored == self._records:
            return
        data = self._bytes.getvalue()
        if self._stored and not is_remote(self._folder.uri):
            # TensorBoard keeps a local file open, and would not notice its replacement.
            with Path(self._folder.path(self._name)).open("ab") as file:
                file.write(data[file.tell() :])
        else:
            self._folder.write(self._name, data)
        if not self._stored:
            for name in self._folder.files():
                if name.rpartition("/")[2] < self._base:
                    self._folder.write(name, b"")  # A reader whose file vanishes reads no more.
        self._stored = self._records

    def _add(self, **content: object) -> None:
        RecordWriter(self._bytes).write(Event(wall_time=time.time(), **content).SerializeToString())
