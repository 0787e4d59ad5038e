"""Waits out storage failures that pass, such as an outage of S3 or throttling."""

import errno
import functools
import os
import random
import threading
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from cingulum.records.errors import StorageError
from cingulum.records.progress import say

P = ParamSpec("P")
T = TypeVar("T")
_PATIENCE_SECONDS = 900.0  # less than ranks wait for each other
_LONGEST_PAUSE_SECONDS = 4.0
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_PASSING_CODES = ("RequestTimeout", "ConditionalRequestConflict")
_PASSING_ERRNOS = (errno.ESTALE, errno.ETIMEDOUT, errno.EAGAIN, errno.EHOSTDOWN, errno.EHOSTUNREACH)
_answered: set[str | None] = set()  # S3 endpoints
_telling = threading.Lock()


class Unavailable(StorageError):
    """Storage failed in a way that may pass."""


def note_answer() -> None:
    """Record that S3 has answered. Until then, silence more likely means a wrong address."""
    _answered.add(os.environ.get("AWS_ENDPOINT_URL"))


def may_pass(error: BaseException, remote: bool) -> bool:
    if not remote:
        return getattr(error, "errno", None) in _PASSING_ERRNOS
    from aiohttp import ClientError
    from botocore import exceptions

    if reply := s3_reply(error):
        status = reply.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return status in _PASSING_STATUSES or reply.get("Error", {}).get("Code") in _PASSING_CODES
    silent: tuple[type[Exception], ...] = (ConnectionError, TimeoutError, ClientError)
    silent += exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError
    return isinstance(error, silent) and os.environ.get("AWS_ENDPOINT_URL") in _answered


def s3_reply(error: BaseException) -> dict:
    """Return the server's answer behind an error of s3fs's, if there was one."""
    return getattr(error.__cause__, "response", None) or {}


def patient(function: Callable[P, T]) -> Callable[P, T]:
    """Repeat a call while it raises `Unavailable`. It must be safe to repeat."""

    @functools.wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        start, pause, tells = time.monotonic(), 0.25, False
        try:
            while True:
                try:
                    return function(*arguments, **options)
                except Unavailable as error:
                    if (waited := time.monotonic() - start) > _PATIENCE_SECONDS:
                        raise StorageError(f"Gave up after {waited:.0f} s. {error}") from error
                    if not tells and (tells := _telling.acquire(blocking=False)):
                        minutes = _PATIENCE_SECONDS / 60
                        say(f"Storage is away. Trying again for {minutes:.0f} minutes.")
                time.sleep(pause * random.SystemRandom().uniform(0.5, 1))
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        finally:
            if tells:
                _telling.release()

    return call
