"""A short search of the tiny job, read back as a user would: through Optuna's own file reader."""

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

SHORT = (
    *("pretrain.steps=6", "pretrain.validate_every=1", "pretrain.learning_rate=0.02"),
    # The paper's loss settings, so that the first trial is the only reference.
    *("pretrain.weights={}", "pretrain.weights.site=0.1", "pretrain.temperature=0.1"),
)


def trials_of(path):
    storage = JournalStorage(JournalFileBackend(str(path)))
    return optuna.load_study(study_name=None, storage=storage).trials


def states(path):
    return [trial.state.name for trial in trials_of(path)]
