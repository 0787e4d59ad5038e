import csv
import io
import re

from hypothesis import given
from hypothesis import strategies as st

from cingulum.metrics.bootstrap import Estimate
from cingulum.report.latex import latex
from cingulum.report.tables import Column, Group, Table
from support.latex import typeset

COLUMNS = [
    Column("method", "Method", "text"),
    Column("bacc", "BACC (%)", "percent"),
    Column("gap", "Difference"),
    Column("p", "p", "p"),
]
ONE_CLASS = Estimate(reason="only one class is present")
ROWS = [
    ["A", Estimate(0.93049, 0.9, 0.95), Estimate(-0.0004, -0.02, 0.03), Estimate(1e-5)],
    ["B", ONE_CLASS, ONE_CLASS, None],
    ["C", "failed"],
]
TABLE = Table("Diagnosis", "A caption.", COLUMNS, [Group("10 subjects", ROWS)])
MANY = Group("Many", [[f"row {n}", *ROWS[0][1:]] for n in range(50)])
LONG = Table("Long", "A caption. " * 30, COLUMNS, [MANY, MANY])
TRAPS = ["[3cm] x", "* y", r"\input{nowhere} 50% a_b & #1 $x ~ ^^5cbad {", "a--b ''c'' <d> |e| !`"]


def named(text):
    return Table(text, text, COLUMNS, [Group(text, [ROWS[0], [text, *ROWS[0][1:]]])])


def test_cells_are_rounded_and_undefined_ones_say_why():
    assert TABLE.shown(ROWS[0])[1:] == [
        ("93.0", "90.0 to 95.0", ""),
        ("0.000", "−0.020 to 0.030", ""),
        ("< 0.001", "", ""),
    ]
    assert TABLE.shown(ROWS[1])[1] == ("undefined", "", "a")
    source = latex(TABLE, synthetic=False).decode()
    assert r"A & 93.0 & 0.000 & \textless{} 0.001 \\" in source
    assert r"\textsuperscript{a}only one class is present" in source
    assert "ynthetic" not in source + TABLE.csv(synthetic=False).decode()


def test_csv_has_unrounded_values_and_never_a_zero_for_undefined():
    a, b, c = csv.DictReader(io.StringIO(TABLE.csv(synthetic=True).decode()))
    assert (a["bacc"], a["bacc_low"], a["gap"], a["p"]) == ("0.93049", "0.9", "-0.0004", "1e-05")
    assert (b["bacc"], b["bacc_high"], b["p"]) == ("", "", "")
    assert b["notes"] == "bacc: only one class is present; gap: only one class is present"
    assert (c["method"], c["bacc"], c["notes"], c["data"]) == ("C", "", "failed", "synthetic")


@given(st.text("\\{}$&#^_%~[]*\n\r\x00 inputa-"))
def test_no_text_adds_a_command_a_cell_or_a_line_to_latex(text):
    def structure(table):
        source = latex(table, synthetic=False).decode()
        source = re.sub(r"\\\\|\\[#$%&_{}]|\\text(backslash|ascii[a-z]+)\{\}", "", source)
        assert source.count("{") == source.count("}")
        return re.findall(r"[\\$&#^_%~\n]", source)

    assert structure(named(f"x{text}")) == structure(named("x"))


def test_latex_typesets_what_users_may_write(tmp_path):
    tables = [TABLE, *map(named, TRAPS), LONG]
    log = typeset("".join(latex(table, True).decode() for table in tables), tmp_path)
    assert "Overfull" not in log and "too large" not in log


def test_a_long_table_continues_and_loses_no_row():
    source = latex(LONG, synthetic=True).decode()
    assert re.findall(r"^row (\d+) ", source, re.MULTILINE) == [*map(str, range(50))] * 2
    assert source.count("Synthetic data") == source.count(r"\begin{table*}") == 6
