import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.harmonize.tracers import CENTILOID, tracer_map
from cingulum.records.errors import InputError
from cingulum.records.tracers import tracer_family, tracer_name


@pytest.mark.parametrize(
    ("tracer", "slope", "intercept"), [("florbetaben", 0.61, 0.39), ("flutemetamol", 0.77, 0.22)]
)
def test_agrees_with_the_published_regressions_on_pib(tracer, slope, intercept):
    assert tracer_map("pib", onto=tracer) == pytest.approx((slope, intercept), abs=0.01)


@given(st.sampled_from(list(CENTILOID)), st.sampled_from(list(CENTILOID)), st.floats(0.5, 3))
def test_keeps_the_centiloid(tracer, onto, suvr):
    gain, offset = tracer_map(tracer, onto)
    own, other = CENTILOID[tracer], CENTILOID[onto]
    mapped = other.slope * (gain * suvr + offset) + other.intercept
    assert mapped == pytest.approx(own.slope * suvr + own.intercept, abs=1e-9)
    assert (tracer_name(tracer), tracer_family(tracer)) == (tracer, "amyloid")


def test_one_tracer_needs_no_map_but_two_do():
    assert tracer_map("mk6240", onto="mk6240") == (1, 0)
    with pytest.raises(InputError, match="no published map"):
        tracer_map("mk6240", onto="flortaucipir")
