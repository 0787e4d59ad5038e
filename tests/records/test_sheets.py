import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.records import sheets
from cingulum.records.errors import InputError
from cingulum.records.sheets import read_sheet, sheet_bytes


def read(tmp_path, content, **options):
    path = tmp_path / "sheet [1].csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_sheet(str(path), expect=["subject", "visit_date"], **options)


@pytest.mark.parametrize(
    "content",
    [
        "subject,visit_date,Note\n007,x,a b\n",
        "\ufeffSubject;Visit Date;Note\r\n007;x;a b\r\n",
        "SUBJECT\tvisit-date\tNote\r007\tx\ta b",
        'sep=;\n"subject"; "visit_date"; "Note";\n"007"; "x"; "a b";\n',
        "Our study, 2024\nSubject,all\n\nsubject,visit_date,Note\n,,\n 007 ,x,a b\n\n \n",
        "subject,,visit_date,Note\n---,,---,---\n007,,x,a b\n# checked\nTotal,,1,\n",
        "subject,visit_date,Note\n007,x,a b\nsubject,visit_date,Note\n",
        "| subject | visit_date | Note |\n|---|---|---|\n| 007 | x | a b |\n",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, content):
    rows = read(tmp_path, content).to_dict("records")
    assert rows == [{"subject": "007", "visit_date": "x", "Note": "a b"}]


def test_the_index_is_the_line_in_the_file(tmp_path):
    table = read(tmp_path, 'Title\n\nsubject,note\na,"two\nlines"\n\nb\n')
    assert table.index.tolist() == [4, 7]
    assert table["note"].tolist() == ["two\nlines", pd.NA]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header row"),
        ("id,when\n1,2\n", "no header row.*subject"),
        ("subject,age\na,72,5\n", "line 2 has 3 cells"),
        ('subject,age\na,"72\nb,73\n', "line 2.*quotes"),
        ("subject,Subject\na,b\n", "two columns named subject"),
        ("subject\nJosé\n".encode("cp1252"), "line 2 is not UTF-8"),
    ],
)
def test_a_broken_sheet_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_missing_file_a_folder_and_a_huge_file_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="does not exist"):
        read_sheet(str(tmp_path / "none.csv"), expect=["subject"])
    with pytest.raises(InputError, match="is a folder"):
        read_sheet(str(tmp_path), expect=["subject"])
    monkeypatch.setattr(sheets, "MAX_BYTES", 5)
    with pytest.raises(InputError, match="is over"):
        read(tmp_path, "subject\na\n")


def test_written_text_is_no_formula_and_numbers_stay_numbers():
    table = pd.DataFrame({"=a": ["=1+1", "@x", "-4", None], "b": [1.0, -2.5, float("nan"), 3.0]})
    assert list(csv.reader(io.StringIO(sheet_bytes(table).decode()))) == [
        ["'=a", "b"],
        ["'=1+1", "1"],
        ["'@x", "-2.5"],
        ["-4", ""],
        ["", "3"],
    ]


@given(st.lists(st.text("=+-@',;\"é a1#", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_written_text_reads_back(tmp_path_factory, notes):
    table = pd.DataFrame({"subject": "s", "note": notes})
    assert read(tmp_path_factory.mktemp("sheet"), sheet_bytes(table))["note"].tolist() == notes
