"""Errors that a user can act on. The command line prints them without a traceback."""


class CingulumError(Exception):
    """A problem whose message names the cause and the remedy."""


class InputError(CingulumError):
    """A file, table or setting cannot be used as it is."""


class Refusal(CingulumError):
    """A licence or a leakage rule forbids what was asked."""


class StorageError(CingulumError):
    """Something stored is unreachable, damaged or of an unknown format."""


class TrainingError(CingulumError):
    """Training cannot go on and give a trustworthy model."""


class Crash(CingulumError):
    """A worker's process died at each of several tries."""
