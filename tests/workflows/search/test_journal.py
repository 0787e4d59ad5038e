from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from cingulum.records.errors import StorageError
from cingulum.store.workspace import Workspace
from cingulum.workflows.search.journal import Journal, open_study, running_trial


@pytest.mark.parametrize("place", ["tmp_path", "s3_uri"])
def test_racing_writers_lose_nothing_and_optuna_reads_the_copy(place, request, tmp_path):
    folder = Workspace.open(request.getfixturevalue(place))
    journal = Journal(folder)
    study = open_study(journal)
    numbers = [study.ask().number for _ in range(4)]

    def work(number):
        trial = running_trial(open_study(Journal(folder)), number)
        for step in range(1, 6):
            trial.report(number + step / 10, step)
        trial.study.tell(trial, number)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, numbers))
    (tmp_path / "copy.log").write_bytes(journal.as_file())
    storage = JournalStorage(JournalFileBackend(str(tmp_path / "copy.log")))
    trials = optuna.load_study(study_name=None, storage=storage).trials
    assert [trial.value for trial in trials] == numbers
    for trial in trials:
        assert trial.intermediate_values == {s: trial.number + s / 10 for s in range(1, 6)}
    assert running_trial(study, 0) is None


def test_a_lost_entry_is_an_error_and_never_a_shorter_search(tmp_path):
    folder = Workspace.open(tmp_path)
    study = open_study(Journal(folder))
    study.tell(study.ask(), 1)
    (tmp_path / "journal/00000001.json").unlink()
    with pytest.raises(StorageError, match="missing or damaged"):
        Journal(folder)
