from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.records.cells import dates, numbers
from cingulum.records.errors import InputError
from cingulum.records.sheets import read_sheet


def column(*cells):
    return pd.Series(cells, index=range(2, len(cells) + 2), name="x", dtype="string")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["72.5", "1.234", "-4", "1e-3"], [72.5, 1.234, -4, 0.001]),
        (["72,5", "1,234", "1.234,5"], [72.5, 1.234, 1234.5]),
        (["0,125", "1.096"], [0.125, 1096]),
        (["1,234.5", "1,096"], [1234.5, 1096]),
        (["1\u202f096", "−2", "７０"], [1096, -2, 70]),
        (["72,5", "73.5"], [72.5, 73.5]),
        (["n/a", "NA", ".", None], [np.nan] * 4),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(numbers(column(*cells)), expected)


@pytest.mark.parametrize("cell", ["1,234", "70 years", "inf", "1e999", "1_0", "#DIV/0!", "1,2,3"])
def test_a_doubtful_number_names_its_line(cell):
    with pytest.raises(InputError, match="line 3, column x"):
        numbers(column("1", cell))


def test_other_columns_settle_a_decimal_mark(tmp_path):
    (tmp_path / "t.csv").write_text("age;suvr\n72,5;1,234\n")
    assert numbers(read_sheet(str(tmp_path / "t.csv"), expect=["age"])["suvr"]).tolist() == [1.234]


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_printed_float_reads_back(value):
    assert numbers(column(repr(value))).item() == value


@given(
    st.dates(date(1970, 1, 1), date(2060, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y"]
    ),
)
def test_a_date_reads_the_same_in_any_clear_spelling(day, spelling):
    assert dates(column(day.strftime(spelling))).item().date() == day


@pytest.mark.parametrize(
    ("cells", "order"),
    [
        (["01/02/2024", "13/02/2024"], None),
        (["2/1/2024", "2/13/2024"], None),
        (["01/02/2024"], "day first"),
        (["2024-02-01T23:30:00-08:00"], None),
        (["45323"], None),
    ],
)
def test_the_first_of_february(cells, order):
    assert dates(column(*cells), order).iloc[0] == pd.Timestamp("2024-02-01")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["03/03/2024", "01/02/2024"], "line 3.*'01/02/2024' is ambiguous"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "line 4.*not written day first"),
        (["2023-02-29"], "line 2.*not a date"),
        (["2023"], "line 2.*not a date"),
    ],
)
def test_a_doubtful_date_names_its_line(cells, message):
    with pytest.raises(InputError, match=message):
        dates(column(*cells))
