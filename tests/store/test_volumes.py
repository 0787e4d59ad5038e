import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from cingulum.records.errors import InputError, StorageError
from cingulum.store.volumes import decode_volume, encode_volume


@given(arrays(float, array_shapes(min_dims=3, max_dims=3), elements=st.floats(-6e4, 6e4)))
def test_a_volume_comes_back_as_float16_whatever_its_layout(volume):
    for laid_out in (volume, volume.T, volume[::-1].astype(">f8")):
        assert np.array_equal(decode_volume(encode_volume(laid_out)), laid_out.astype(np.float16))


def test_every_changed_byte_and_every_cut_is_noticed():
    data = encode_volume(np.arange(24.0).reshape(2, 3, 4))
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(StorageError, match="volumes/a is damaged"):
                decode_volume(damaged, "volumes/a")


@pytest.mark.parametrize("value", [np.nan, np.inf, 7e4])
def test_values_that_float16_cannot_hold_are_refused(value):
    with pytest.raises(InputError, match="not finite"):
        encode_volume(np.full((2, 2, 2), value))
