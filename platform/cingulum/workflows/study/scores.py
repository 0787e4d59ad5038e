"""Scores a study's rows against the main job, always on the same visits and folds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from cingulum.metrics.comparison import Comparison, compare, corrected, delong, difference
from cingulum.metrics.suites import CONVERSION
from cingulum.metrics.weights import Array
from cingulum.records.keys import content_key
from cingulum.report.contents import ClassPredictions, Scores
from cingulum.report.disclosure import MIN_PEOPLE
from cingulum.report.study.contents import Block, Family, Results, Row
from cingulum.workflows.retest import score_retest
from cingulum.workflows.study.answers import Fold, Panel

_TESTED = ("auc", "balanced_accuracy", "c_index", f"auc_at_{CONVERSION:g}", "mae")
_TESTED_ON_RESCANS = ("icc", "srm")


@dataclass(frozen=True)
class Variant:
    """One row of a protocol."""

    kind: str
    label: str
    finished: bool
    failed: Sequence[Fold] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)  # why it lacks a task


@dataclass(frozen=True)
class _Sample:
    folds: tuple[Fold, ...]
    rows: tuple[int, ...]  # of the panel's visits


class Unscored(Exception):
    """The message says why, and describes no one person."""


def score_panel(panel: Panel, variants: Mapping[str, Variant], participant_level: bool) -> Results:
    """Score the `variants` of a protocol, in order. Raise `Unscored` if none can be."""
    scorer = _Scorer(panel, variants, participant_level)
    ablations = [name for name, variant in variants.items() if variant.kind == "ablation"]
    methods = scorer.family([name for name in variants if name not in ablations], whole=True)
    scored = {row.variant for block in methods.blocks for row in block.rows}
    names = [name for name in variants if name in scored]
    try:
        sample = scorer.sample(names)
        common = Block(scorer.scope(sample), [scorer.row(name, sample) for name in names])
    except Unscored:
        common = None
    ablated = scorer.family([] if panel.test_set.whole else ablations, whole=False)
    title, share = panel.test_set.title, bool(panel.test_set.whole)
    return Results(panel.target.name, panel.topic, title, methods, ablated, common, share)


class _Scorer:
    """The reference is the first variant with the task: the main job, unless that lacks it."""

    def __init__(
        self, panel: Panel, variants: Mapping[str, Variant], participant_level: bool
    ) -> None:
        self.panel, self.variants = panel, variants
        self.fewest = 0 if participant_level else MIN_PEOPLE
        self.reference = next(name for name in variants if name in panel.parts)
        self.everyone = self.sample([self.reference])
        self._rows: dict[tuple[str, _Sample], Row] = {}

    def sample(self, names: Sequence[str]) -> _Sample:
        """The folds that these variants and the reference share, and the visits that all answer."""
        names = [self.reference, *names]
        shared = set.intersection(*(set(self.panel.parts[name]) for name in names))
        folds = sorted(shared, key=lambda fold: fold or 0)
        if not folds:
            raise Unscored(f"no finished fold is shared with {self.reference}")
        answered = [self._answered(name, folds) for name in names]
        rows = np.flatnonzero(np.bincount(np.concatenate(answered)) == len(names))
        if not len(self.panel.visits):
            raise Unscored("no subject there has a label for it")
        if not len(rows):
            alone = self.panel.topic == "reliability"
            raise Unscored(
                "there is no answer from an MRI alone"
                if alone
                else "no labelled subject there has the scans needed"
            )
        return _Sample(tuple(folds), tuple(self._shareable(rows, answered[0]).tolist()))

    def family(self, names: Iterable[str], *, whole: bool) -> Family:
        members: dict[_Sample, list[str]] = {self.everyone: []} if whole else {}
        failed, absent = [], {}
        for name in names:
            variant = self.variants[name]
            if not variant.finished:
                failed.append(variant.label)
            elif name not in self.panel.parts:
                lacks = "There is no head for this task."
                absent[variant.label] = variant.left_out.get(self.panel.target.name, lacks)
            elif name != self.reference:
                try:
                    members.setdefault(self.sample([name]), []).append(name)
                except Unscored as reason:
                    absent[variant.label] = f"{str(reason)[0].upper()}{str(reason)[1:]}."
        pairs = [(name, sample) for sample, its in members.items() for name in its]
        raw = [self._tests(name, sample) for name, sample in pairs]
        by_metric = [corrected(tests) for tests in zip(*raw, strict=True)]
        tests = dict(zip(pairs, zip(*by_metric, strict=True), strict=True))
        blocks = [
            Block(
                self.scope(sample),
                [self.row(self.reference, sample)]
                + [replace(self.row(name, sample), tests=tests[name, sample]) for name in its],
            )
            for sample, its in sorted(members.items(), key=lambda item: -len(item[0].rows))
        ]
        return Family(blocks, failed, absent)

    def row(self, name: str, sample: _Sample) -> Row:
        if (name, sample) not in self._rows:
            panel, variant = self.panel, self.variants[name]
            answers = panel.answers(name, sample.folds).take(np.array(sample.rows))
            divided = (name, sample) == (self.reference, self.everyone) and not panel.test_set.whole
            scores = (
                score_retest(answers, self.fewest)
                if panel.topic == "reliability"
                else answers.scores(subgroups=divided)
            )
            label = variant.label + f" ({_listed(variant.failed)} failed)" * bool(variant.failed)
            self._rows[name, sample] = Row(name, label, name in panel.adapted, scores)
        return self._rows[name, sample]

    def scope(self, sample: _Sample) -> str:
        """Say which folds and people a sample has."""
        test_set, parts = self.panel.test_set, []
        if sample.folds != (None,):
            source = "ensemble of " if len(sample.folds) > 1 else "model of "
            parts.append(source * test_set.external + _listed(sample.folds))
        cohorts = sorted(set(self.panel.visits["cohort"].to_numpy()[list(sample.rows)]))
        if len(cohorts) < len(test_set.cohorts):
            parts.append(f"{' + '.join(cohorts)} only")
        if len(sample.rows) < len(self._answered(self.reference, sample.folds)):
            parts.append("those with the scans that every row needs")
        return "; ".join(parts)

    def _answered(self, name: str, folds: Iterable[Fold]) -> Array:
        return np.unique(np.concatenate([self.panel.parts[name][fold].rows for fold in folds]))

    def _tests(self, name: str, sample: _Sample) -> list[Comparison]:
        ours, theirs = self.row(self.reference, sample).scores, self.row(name, sample).scores
        tested = _TESTED_ON_RESCANS if self.panel.topic == "reliability" else _TESTED
        return [
            compare(
                name,
                self.reference,
                metric,
                difference(theirs.metrics.draws(metric), ours.metrics.draws(metric)),
                _delong(theirs, ours) if metric == "auc" else None,
            )
            for metric in tested
            if metric in ours.metrics
        ]

    def _shareable(self, rows: Array, all_rows: Array) -> Array:
        """Two samples that differ by a few people would describe those, so widen such a gap."""
        if not self.fewest:
            return rows
        person = self.panel.visits["person"]
        kept = set(person.iloc[rows])
        if 0 < (gap := person.iloc[all_rows].nunique() - len(kept)) < self.fewest:
            kept = set(sorted(kept, key=content_key)[self.fewest - gap :])
        if len(kept) < self.fewest:
            raise Unscored(f"results of fewer than {self.fewest} subjects are withheld")
        return rows[person.iloc[rows].isin(kept).to_numpy(bool)]


def _delong(theirs: Scores, ours: Scores) -> partial[tuple[float, float]] | None:
    a, b = theirs.predictions, ours.predictions
    if isinstance(a, ClassPredictions) and isinstance(b, ClassPredictions) and len(a.classes) == 2:
        chances = a.probabilities[:, 1], b.probabilities[:, 1]
        return partial(delong, a.truth == 1, *chances, ours.folds)
    return None


def _listed(folds: Sequence[Fold]) -> str:
    if len(folds) > 2 and list(folds) == list(range(len(folds))):
        return f"folds 0 to {folds[-1]}"
    return f"fold{'s' * (len(folds) > 1)} {', '.join(map(str, folds))}"
