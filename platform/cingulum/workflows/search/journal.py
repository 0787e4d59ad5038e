"""A search's Optuna study, in a workspace. The driver and every trial write to it themselves."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import optuna
from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.trial import TrialState

from cingulum.records.errors import StorageError
from cingulum.store.workspace import Workspace

ERROR = "error"  # the attribute that says why a trial failed
_STUDY = "cingulum"
_READERS = 16


class Journal(BaseJournalBackend):
    """Optuna's log as one file for each entry, since S3 can neither append nor lock.

    Whoever creates the file of the next number has appended, and a killed writer leaves no part.
    """

    def __init__(self, folder: Workspace) -> None:
        self._folder = folder / "journal"
        with ThreadPoolExecutor(_READERS) as pool:
            self._lines = list(pool.map(self._read, range(len(self._folder.children()))))

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        self._catch_up()
        return [json.loads(line) for line in self._lines[log_number_from:]]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        for log in logs:
            line = json.dumps(log).encode() + b"\n"
            while not self._folder.create(_name(len(self._lines)), line):
                if (taken := self._read(len(self._lines))) == line:
                    break  # The request was sent twice, and the first had arrived.
                self._lines.append(taken)
            self._lines.append(line)

    def as_file(self) -> bytes:
        """Return the log as Optuna's own journal file holds it."""
        self._catch_up()
        return b"".join(self._lines)

    def _catch_up(self) -> None:
        while self._folder.exists(_name(len(self._lines))):
            self._lines.append(self._read(len(self._lines)))

    def _read(self, number: int) -> bytes:
        try:
            json.loads(line := self._folder.read(_name(number)))
        except (FileNotFoundError, ValueError) as error:
            raise StorageError(
                f"{self._folder.path(_name(number))} is missing or damaged. Delete its folder to "
                "search afresh: whatever the trials trained is reused."
            ) from error
        return line


def open_study(journal: Journal, pruner: optuna.pruners.BasePruner | None = None) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    storage = JournalStorage(journal)
    if not storage.get_all_studies():
        storage.create_new_study([optuna.study.StudyDirection.MAXIMIZE], _STUDY)
    return optuna.load_study(study_name=_STUDY, storage=storage, pruner=pruner)


def running_trial(study: optuna.Study, number: int) -> optuna.Trial | None:
    """Take up a trial that any process began. In a journal of one study, its id is its number."""
    running = study.get_trials(deepcopy=False)[number].state == TrialState.RUNNING
    return optuna.Trial(study, number) if running else None


def fail(study: optuna.Study, number: int, reason: str) -> None:
    if trial := running_trial(study, number):
        trial.set_user_attr(ERROR, reason)
        study.tell(trial, state=TrialState.FAIL)


def _name(number: int) -> str:
    return f"{number:08d}.json"
