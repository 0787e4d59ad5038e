import pytest

from cingulum.records.errors import InputError
from cingulum.records.tracers import tracer_family, tracer_name


@pytest.mark.parametrize(
    ("text", "name", "family"),
    [
        ("AV-45", "florbetapir", "amyloid"),
        ("[18F]Florbetapir", "florbetapir", "amyloid"),
        ("florbetaben F18", "florbetaben", "amyloid"),
        (" 11C-PiB ", "pib", "amyloid"),
        ("18F-AV-1451", "flortaucipir", "tau"),
        ("MK-6240", "mk6240", "tau"),
        ("F-18 FDG", "fdg", "fdg"),
    ],
)
def test_spellings_give_one_name_and_family(text, name, family):
    assert (tracer_name(text), tracer_name(name), tracer_family(text)) == (name, name, family)


@pytest.mark.parametrize("text", ["", "18F", "AV-145", "amyloid", "AV45/AV1451"])
def test_an_unknown_tracer_is_not_guessed(text):
    with pytest.raises(InputError, match="Known tracers: florbetapir"):
        tracer_name(text)
