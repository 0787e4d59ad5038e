import pytest

from cingulum.records.errors import StorageError
from cingulum.store.checkpoints import Checkpoints

NEWEST = "checkpoints/000000-000000010.ckpt"


@pytest.fixture
def checkpoints(anywhere):
    checkpoints = Checkpoints(anywhere)
    assert checkpoints.latest() is None
    for step in (8, 9, 10):
        checkpoints.save(step, f"step {step}".encode)
    checkpoints.wait()
    return checkpoints


def test_the_newest_two_are_kept_until_they_are_discarded(anywhere, checkpoints):
    assert checkpoints.latest() == b"step 10"
    assert anywhere.files() == ["checkpoints/000000-000000009.ckpt", NEWEST]
    anywhere.write("result.json", b"{}")
    checkpoints.discard()
    assert anywhere.files() == ["result.json"] and checkpoints.latest() is None


def test_a_checkpoint_damaged_anywhere_is_skipped_aloud(anywhere, checkpoints, capsys):
    data = anywhere.read(NEWEST)
    for damaged in (b"", data[:-1], data[:-1] + b"?", b"\0" * 4 + data[4:], data[:9] + data[10:]):
        anywhere.write(NEWEST, damaged)
        assert checkpoints.latest() == b"step 9"
        assert "damaged" in capsys.readouterr().err


def test_a_newer_format_is_refused_and_not_trained_over(anywhere, checkpoints):
    anywhere.write(NEWEST, b"CGC\x02" + anywhere.read(NEWEST)[4:])
    with pytest.raises(StorageError, match="newer Cingulum"):
        checkpoints.latest()


def test_a_failed_write_is_raised_and_costs_no_checkpoint(checkpoints):
    def fail():
        raise StorageError("The disk is full.")

    checkpoints.save(11, fail)
    with pytest.raises(StorageError, match="full"):
        checkpoints.wait()
    assert checkpoints.latest() == b"step 10"


def test_the_checkpoint_that_an_attempt_began_from_outlives_a_damaged_one(anywhere, checkpoints):
    anywhere.write(NEWEST, b"damaged")
    second = Checkpoints(anywhere, attempt=1)
    assert second.latest() == b"step 9"
    second.save(10, b"step 10 again".strip)
    second.wait()
    assert second.names() == ["000000-000000009.ckpt", "000001-000000010.ckpt"]
