"""The report of a study: one HTML file that opens offline, and each table as CSV and LaTeX."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import TypeVar

from cingulum.report.latex import latex
from cingulum.report.page import data_uri, text_as_text
from cingulum.report.run import render_results
from cingulum.report.study import tables
from cingulum.report.study.canvas import Picture
from cingulum.report.study.contents import Results, StudyReport, Topic
from cingulum.report.study.curves import curves
from cingulum.report.study.forest import forest
from cingulum.report.study.radar import radar
from cingulum.report.study.wording import task_title
from cingulum.report.tables import Table

REPORT = "report.html"
Key = TypeVar("Key", bound=Hashable)
Item = Table | Picture | None

_TOPICS: dict[Topic, str] = {
    "diagnosis": "Diagnosis",
    "biomarkers": "Biomarker status",
    "classes": "Other classes",
    "numbers": "Quantities",
    "prognosis": "Prognosis",
    "reliability": "Reliability",
}
_CARDS = 8


@dataclass(frozen=True)
class _Exhibit:
    """A numbered table or figure. A `folded` one opens on a click."""

    label: str
    item: Table | Picture
    folded: bool
    files: dict[str, str]  # data URIs by file name


@dataclass(frozen=True)
class _Section:
    name: str
    title: str
    exhibits: list[_Exhibit]
    notes: Sequence[str] = ()


@dataclass
class _Book:
    """Numbers tables and figures in the order of the page, and keeps the tables' files."""

    synthetic: bool
    files: dict[str, bytes] = field(default_factory=dict)
    tables: Iterator[int] = field(default_factory=lambda: count(1))
    figures: Iterator[int] = field(default_factory=lambda: count(1))

    def add(self, items: Iterable[Item], folded: bool = False) -> list[_Exhibit]:
        return [self._exhibit(item, folded) for item in items if item]

    def _exhibit(self, item: Table | Picture, folded: bool) -> _Exhibit:
        number = next(self.tables if isinstance(item, Table) else self.figures)
        words = "-".join(re.findall("[a-z0-9]+", item.title.lower()))[:60].rstrip("-")
        stem = f"{number:02}-{words}{'-synthetic' * self.synthetic}"
        if isinstance(item, Picture):
            return _Exhibit(f"Figure {number}", item, folded, {f"figure-{stem}.svg": item.svg})
        own = {f"{stem}.csv": item.csv(self.synthetic), f"{stem}.tex": latex(item, self.synthetic)}
        self.files |= {f"tables/{name}": data for name, data in own.items()}
        uris = {name: data_uri(data, "application/octet-stream") for name, data in own.items()}
        return _Exhibit(f"Table {number}", item, folded, uris)


def study_files(report: StudyReport) -> dict[str, bytes]:
    """Return the files by name. The page is the last."""
    book, sets = _Book(report.synthetic), _grouped(report.results, lambda r: r.test_set)
    wholes = {name: tasks for name, tasks in sets.items() if not tasks[0].share}
    with text_as_text():
        overview = book.add([radar(report, wholes)])
        sections = list(_sections(report, sets, book))
    page = render_results(
        "study.html",
        report=report,
        overview=overview,
        cards=_cards(wholes),
        sections=[s for s in sections if s.exhibits or s.notes],
        task_title=task_title,
    )
    return book.files | {REPORT: page.encode()}


def _sections(
    report: StudyReport, sets: dict[str, list[Results]], book: _Book
) -> Iterator[_Section]:
    def given(name: str, title: str) -> _Section:
        return _Section(name, title, book.add(report.tables.get(name, ())))

    searched = next(iter(report.variants)) if report.tables.get("search") else ""
    for topic, title in _TOPICS.items():
        exhibits = []
        for tasks in _alike([results for results in report.results if results.topic == topic]):
            exhibits += book.add([tables.scores_table(_heading(tasks), tasks, searched=searched)])
            exhibits += book.add(map(tables.by_class_table, tasks))
            exhibits += book.add(p for results in tasks for p in curves(report, results))
        yield _Section(topic, title, exhibits, report.unscored.get(topic, ()))
        if topic == "prognosis":
            yield given("tadpole", "TADPOLE")

    exhibits = []
    for every in sets.values():
        ablated = [
            r for r in every if r.ablations.blocks or r.ablations.failed or r.ablations.absent
        ]
        exhibits += book.add([forest(report, ablated)])
        for tasks in _alike(ablated):
            table = tables.scores_table(f"{_heading(tasks)}, ablations", tasks, ablations=True)
            exhibits += book.add([table], folded=len(exhibits) > 1)
    yield _Section("ablations", "Ablations", exhibits)

    tests = [
        tables.tests_table(f"Tests of {what}", tasks, ablations=what == "ablations")
        for tasks in sets.values()
        for what in ("methods", "ablations")
    ]
    yield _Section("tests", "Tests", book.add(tests, folded=True))
    divided = (tables.subgroups_table(r, report.participant_level) for r in report.results)
    yield _Section("subgroups", "Subgroups", book.add(divided, folded=True))
    yield given("search", "Search")
    yield given("subjects", "Subjects")
    yield given("record", "Record of the study")


def _alike(every: Sequence[Results]) -> list[list[Results]]:
    """Biomarkers of one test set share a table, as in the paper. Any other task has its own."""

    def table(results: Results) -> Hashable:
        shared = results.topic == "biomarkers"
        return results.test_set, results.topic, tables.main_columns(results), shared or id(results)

    return list(_grouped(every, table).values())


def _heading(tasks: Sequence[Results]) -> str:
    first, title = tasks[0], _TOPICS[tasks[0].topic]
    named = len(tasks) == 1 and first.task != "diagnosis" and first.topic != "reliability"
    return f"{title} ({first.task})" if named else title


def _cards(sets: dict[str, list[Results]]) -> list[Results]:
    """Every task of the first test set, then the first task of each other one."""
    first, *others = sets.values() or [[]]
    return [*first, *(tasks[0] for tasks in others)][:_CARDS]


def _grouped(every: Iterable[Results], key: Callable[[Results], Key]) -> dict[Key, list[Results]]:
    groups: dict[Key, list[Results]] = {}
    for results in every:
        groups.setdefault(key(results), []).append(results)
    return groups
