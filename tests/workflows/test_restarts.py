from types import SimpleNamespace

import pytest

from cingulum.distributed.settings import Resources
from cingulum.workflows.restarts import Restarts


@pytest.mark.parametrize(
    ("events", "most", "retried", "allowed"),
    [
        ("xxxx", 3, False, [True, True, True, False]),
        ("xxx+xxxx", 3, False, [True] * 6 + [False]),
        ("x", 3, True, [False]),
        ("+x+xx", 3, True, [True, True, False]),
        ("+x", 0, False, [False]),
        ("+x", 0, True, [False]),
    ],
)
def test_only_deaths_since_the_last_checkpoint_count(events, most, retried, allowed):
    """`x` is a death, and `+` a checkpoint, whether or not its attempt ended in order."""
    saved, answers = [], []
    job = SimpleNamespace(resources=Resources(max_failures=most))
    restarts = Restarts(SimpleNamespace(job=job, stored=saved.copy))
    for event in events:
        if event == "+":
            saved.append(event)
        else:
            answers.append(restarts.allow(retried=retried))
    assert answers == allowed
