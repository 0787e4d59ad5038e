import csv
import io
import re

from hypothesis import given
from hypothesis import strategies as st

from cingulum.metrics.bootstrap import Estimate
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
    latex = TABLE.latex(synthetic=False).decode()
    assert r"A & 93.0 & 0.000 & \textless{} 0.001 \\" in latex
    assert r"\textsuperscript{a}only one class is present" in latex
    assert "ynthetic" not in latex + TABLE.csv(synthetic=False).decode()


def test_csv_has_unrounded_values_and_never_a_zero_for_undefined():
    a, b, c = csv.DictReader(io.StringIO(TABLE.csv(synthetic=True).decode()))
    assert (a["bacc"], a["bacc_low"], a["gap"], a["p"]) == ("0.93049", "0.9", "-0.0004", "1e-05")
    assert (b["bacc"], b["bacc_high"], b["p"]) == ("", "", "")
    assert b["notes"] == "bacc: only one class is present; gap: only one class is present"
    assert (c["method"], c["bacc"], c["notes"], c["data"]) == ("C", "", "failed", "synthetic")


@given(st.text("\\{}$&#^_%~[]*\n\r\x00 inputa-"))
def test_no_text_adds_a_command_a_cell_or_a_line_to_latex(text):
    def structure(table):
        latex = table.latex(synthetic=False).decode()
        latex = re.sub(r"\\\\|\\[#$%&_{}]|\\text(backslash|ascii[a-z]+)\{\}", "", latex)
        assert latex.count("{") == latex.count("}")
        return re.findall(r"[\\$&#^_%~\n]", latex)

    assert structure(named(f"x{text}")) == structure(named("x"))


def test_latex_typesets_what_users_may_write(tmp_path):
    tables = [TABLE, *map(named, TRAPS)]
    assert "Overfull" not in typeset("".join(t.latex(True).decode() for t in tables), tmp_path)
