"""A table as LaTeX, in which users' text stays text."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from cingulum.report.tables import Group, Table, printable

_ROWS_PER_PAGE = 20  # A heading counts as one. LaTeX would let more run off the page.
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # After a line break, LaTeX would read [ or * as part of the command.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "→": r"$\rightarrow$",
    }
)
_LIGATURE = re.compile(r"([-',])(?=\1)")


def latex(table: Table, synthetic: bool) -> bytes:
    """Return floats to `\\input`. They shrink to the width of the page where they have to."""
    lines, mark = [r"% Needs \usepackage{booktabs,graphicx}."], "Synthetic data. " * synthetic
    for number, groups in enumerate(_pages(table.groups)):
        caption = f"{table.title}. {mark}{'Continued.' if number else table.caption}"
        lines += [
            r"\begin{table*}[tp]",
            r"\addtocounter{table}{-1}" * bool(number) + r"\centering\small",
            rf"\caption{{{_text(caption)}}}",
            r"\smallskip\setlength{\tabcolsep}{3pt}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join('cl'[c.style == 'text'] for c in table.columns)}}}",
            r"\toprule",
            " & ".join(_title(column.title) for column in table.columns) + r" \\",
            *(line for group in groups for line in _rows(table, group)),
            r"\bottomrule",
            r"\end{tabular}}",
            *_footnotes(table, groups),
            r"\end{table*}",
        ]
    return "\n".join([*lines, ""]).encode()


def _pages(groups: Sequence[Group]) -> list[list[Group]]:
    """Break between groups, and within one only if it has more rows than a page."""
    pages: list[list[Group]] = [[]]
    for group in groups:
        for start in range(0, len(group.rows), _ROWS_PER_PAGE - 1):
            part = Group(group.heading, group.rows[start : start + _ROWS_PER_PAGE - 1])
            if sum(1 + len(own.rows) for own in (*pages[-1], part)) > _ROWS_PER_PAGE:
                pages.append([])
            pages[-1].append(part)
    return pages


def _rows(table: Table, group: Group) -> Iterator[str]:
    width = len(table.columns)
    yield r"\midrule"
    if group.heading:
        yield rf"\multicolumn{{{width}}}{{l}}{{\itshape {_text(group.heading)}}} \\"
    for row in map(table.shown, group.rows):
        cells = [_text(s.text) + rf"\textsuperscript{{{s.mark}}}" * bool(s.mark) for s in row]
        if len(row) < width:
            cells[-1] = rf"\multicolumn{{{width - len(row) + 1}}}{{l}}{{{cells[-1]}}}"
        ranges = [rf"\scriptsize {_text(s.interval)}" if s.interval else "" for s in row]
        yield " & ".join(cells) + r" \\" + "[-2pt]" * any(ranges)
        if any(ranges):
            yield " & ".join(ranges) + r" \\[1pt]"


def _footnotes(table: Table, groups: Sequence[Group]) -> Iterator[str]:
    marks = {cell.mark for group in groups for row in group.rows for cell in table.shown(row)}
    for reason, mark in table.footnotes.items():
        if mark in marks:
            yield rf"\par\raggedright\footnotesize\textsuperscript{{{mark}}}{_text(reason)}"


def _title(text: str) -> str:
    lines = [_text(line) for line in textwrap.wrap(text, 11, break_long_words=False)]
    return r"\shortstack{" + r"\\".join(lines) + "}" if len(lines) > 1 else "".join(lines)


def _text(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", printable(text).translate(_LATEX))
