from datetime import date
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.records.documents import parse, read_document, read_value
from cingulum.records.errors import InputError
from cingulum.records.settings import Settings


class Inner(Settings):
    learning_rate: float = 0.1
    kind: Literal["ResNet", "as-published"] | None = None


class Outer(Settings):
    format: Literal[1] = 1
    name: str = ""
    count: int = 0
    flag: bool = True
    day: date | None = None
    inner: Inner = Inner()
    parts: tuple[Inner, ...] = ()
    labels: tuple[Literal["CN", "AD"], ...] = ()
    weights: dict[Literal["mri", "pet"], float] | None = None
    sites: dict[str, Inner] | None = None


@pytest.fixture
def load(tmp_path):
    def load(text):
        (path := tmp_path / "job [1].yaml").write_bytes(
            text.encode() if type(text) is str else text
        )
        return parse(Outer, read_document(str(path)), "job.yaml")

    return load


@pytest.mark.parametrize("text", ["007", "no", "1e3", "1.10", "2024-01-02", "12:30", "0x1F", "On"])
def test_text_stays_as_typed(load, text):
    assert load(f"name: {text}").name == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("count: 010", {"count": 10}),
        ("flag: No\nformat: 1", {"flag": False}),
        ("inner: {learning_rate: 1e-3}", {"inner": {"learning_rate": 0.001}}),
        ("day: 2030-01-02", {"day": date(2030, 1, 2)}),
        ("\ufeffNAME: a\r\n\r\nCount: 2\r\n", {"name": "a", "count": 2}),
        (
            "Inner: {Learning-Rate: 2, kind: RESNET}",
            {"inner": Inner(learning_rate=2, kind="ResNet")},
        ),
        ("parts: [{KIND: As_Published}]", {"parts": [{"kind": "as-published"}]}),
        ("inner:\n\u00a0\u00a0kind:\u00a0resnet", {"inner": {"kind": "ResNet"}}),
        ("labels: ad", {"labels": ["AD"]}),
        ("weights: {MRI: 1}", {"weights": {"mri": 1}}),
        ("sites: {007: {kind: ~}, NO: {}}", {"sites": {"007": {}, "NO": {}}}),
        (
            "inner: &a {learning_rate: 3, kind: resnet}\nparts: [{<<: *a, learning_rate: 4}]",
            {
                "inner": Inner(learning_rate=3, kind="ResNet"),
                "parts": [Inner(learning_rate=4, kind="ResNet")],
            },
        ),
    ],
)
def test_values_take_their_settings_type(load, text, expected):
    assert load(text) == Outer(**expected)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("count: 1\ncount: 2", "line 2: `count` is given twice"),
        ("count: 1\nCOUNT: 2", "`count` is given twice"),
        ("weights: {mri: 1, MRI: 2}", "given twice"),
        ("inner:\n\tkind: ResNet", "line 2.*use spaces"),
        ("inner:\n  learning_rate: 0,5", "inner.learning_rate.*without commas"),
        ("inner: {learning_rate: 0,5}", "decimals with a point"),
        ("count: 1,000", "without commas"),
        ("count: yes", "`count` is 'yes'"),
        ("inner: {learning_rate: nan}", "finite"),
        ("day: 01/02/2030", "2030-12-31"),
        ("inner: {lerning_rate: 1}", "`inner.lerning_rate`. Did you mean learning_rate?"),
        ("inner: {kind: as-publised}", "Did you mean as-published?"),
        ("labels: CN, AD", "brackets"),
        ("count:", "`count` has no value"),
        ("", "holds no settings"),
        ("name: a\n---\nname: b", "single document"),
        ("name: Zoë".encode("cp1252"), "Save it as UTF-8"),
        ("parts: &a [*a]", "nested without end"),
        pytest.param(BOMB, "fewer aliases", id="aliases"),
        pytest.param("#" * 1_000_001, "over 1,000,000 bytes", id="size"),
    ],
)
def test_mistakes_are_named(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent"):
        read_document(str(tmp_path / "absent"))


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["{!r}", "{:.17E}"]))
def test_every_number_comes_back(number, spelling):
    data = read_value("learning_rate: " + spelling.format(number), "text")
    assert parse(Inner, data, "text").learning_rate == number
