"""Reading anyone's predictions file. What is ambiguous or incomplete is refused, not guessed."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cingulum.metrics.weights import Array
from cingulum.records.cells import numbers, refuse, words
from cingulum.records.errors import InputError
from cingulum.records.sheets import plain_name, read_sheet

MAX_SUBJECTS = 100_000
MAX_MODELS = 100

# In each of these, a later word is the positive class against an earlier one.
_YES_OR_NO = (("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"))
_LABEL_ORDERS = (
    *_YES_OR_NO,
    ("-1", "1"),
    ("cn", "mci", "ad"),
    ("smci", "pmci"),
    ("negative", "positive"),
    ("control", "case"),
)
_EVENTS = {word: bool(n) for pair in _YES_OR_NO for n, word in enumerate(pair)}
_EVENTS |= {"censored": False, "event": True}


@dataclass(frozen=True)
class PredictionFile:
    """Complete rows, sorted by subject. A file can hold both kinds of model."""

    folds: Array  # [n]
    label: pd.Series | None
    scores: dict[str, Array]  # [n], by column
    time: Array | None
    event: Array | None
    risks: dict[str, Array]  # [n], by column
    survival: dict[str, dict[float, Array]]  # [n], by risk column and time
    notes: list[str]


def read_predictions(uri: str, *, drop_incomplete: bool) -> PredictionFile:
    sheet = read_sheet(uri, expect=("subject", "label", "time", "event", "fold"))
    scores = _starting(sheet, "score") if "label" in sheet else []
    risks = _starting(sheet, "risk") if {"time", "event"} <= set(sheet) else []
    if "subject" not in sheet or not (scores or risks):
        raise InputError(
            f"{uri} needs the columns subject, label and score…, or subject, time, event and "
            f"risk…. It has {', '.join(list(sheet)[:20])}. Rename them."
        )
    if len(sheet) > MAX_SUBJECTS or len(scores + risks) > MAX_MODELS:
        raise InputError(
            f"{uri} has more than {MAX_SUBJECTS:,} rows or {MAX_MODELS} models. Score it in parts."
        )
    subject = sheet["subject"].str.casefold()
    refuse(sheet["subject"], subject.isna(), "names no subject. Fill it in, or remove the row.")
    refuse(
        sheet["subject"],
        subject.duplicated(),
        "is also on an earlier line. A subject is scored once: keep one row each, chosen without "
        "regard to the outcome, such as the first visit.",
    )
    curves = {risk: _survival_columns(sheet, risk) for risk in risks}
    chances = [name for columns in curves.values() for name in columns.values()]
    texts = ["label"] * bool(scores) + ["event"] * bool(risks) + ["fold"] * ("fold" in sheet)
    read = {name: _same_spelling(words(sheet[name])) for name in texts}
    read |= {
        name: numbers(sheet[name]) for name in scores + risks + chances + ["time"] * bool(risks)
    }
    for name in chances:
        refuse(sheet[name], (read[name] < 0) | (read[name] > 1), "is not a probability, 0 to 1.")
    if risks:
        refuse(sheet["time"], read["time"] < 0, "is negative. Count time from the prediction.")
        events = read["event"].str.casefold().map(_EVENTS)
        wrong = read["event"].notna() & events.isna()
        refuse(sheet["event"], wrong, "is ambiguous. Write 1 for an event and 0 for censoring.")
        read["event"] = events
    if not drop_incomplete:
        remedy = "Fill it in, or pass --drop-incomplete to leave such subjects out for every model."
        for name, column in read.items():
            refuse(sheet[name], column.isna(), f"gives no value. {remedy}")
    table = pd.DataFrame(read).loc[subject.sort_values().index].dropna()
    if table.empty:
        raise InputError(f"{uri} has no complete row of predictions.")
    return PredictionFile(
        folds=table.get("fold", pd.Series("", table.index)).to_numpy(str),
        label=table.get("label"),
        scores={name: table[name].to_numpy() for name in scores},
        time=table["time"].to_numpy() if risks else None,
        event=table["event"].to_numpy(bool) if risks else None,
        risks={name: table[name].to_numpy() for name in risks},
        survival={
            risk: {time: table[name].to_numpy() for time, name in columns.items()}
            for risk, columns in curves.items()
        },
        notes=_left_out(sheet, table),
    )


def class_columns(labels: Sequence[str], scores: dict[str, Array]) -> dict[str, str]:
    """Map labels to columns where the scores are one model's probabilities, as `score_CN` and
    `score_AD`, rather than several models. Otherwise return nothing."""
    columns = {plain_name(name).removeprefix("score").strip("_"): name for name in scores}
    if len(labels) < 2 or sorted(columns) != sorted(map(plain_name, labels)):
        return {}
    if not np.allclose(sum(scores.values()), 1, atol=0.02):
        return {}
    return {label: columns[plain_name(label)] for label in labels}


def positive_label(labels: Sequence[str], named: str | None) -> str:
    """Return which of at most two labels is positive. With one label, it can be an absent one."""
    listed = ", ".join(map(repr, labels[:10])) + ", …" * (len(labels) > 10)
    if len(labels) > 2:
        raise InputError(
            f"The label column has {len(labels)} values: {listed}. One score tells two classes "
            "apart: correct or remove the other rows, or give a column score_LABEL for each "
            "label, with probabilities that add up to 1."
        )
    written = {label.casefold(): label for label in labels}
    if named is not None:
        if len(labels) == 2 and _plain(named).casefold() not in written:
            raise InputError(f"--positive {named} is none of the file's labels, {listed}.")
        return written.get(_plain(named).casefold(), named)
    for order in _LABEL_ORDERS:
        if set(written) <= set(order) and set(written) != {"mci"}:
            last = max(written, key=order.index) if len(labels) == 2 else order[-1]
            return written.get(last, last if labels[0].islower() else last.upper())
    raise InputError(
        f"The labels are {listed}, which does not say what a high score stands for. "
        "Name that label with --positive."
    )


def _starting(sheet: pd.DataFrame, prefix: str) -> list[str]:
    return [name for name in sheet if plain_name(name).startswith(prefix)]


def _survival_columns(sheet: pd.DataFrame, risk: str) -> dict[float, str]:
    """`risk_a` has the columns `survival_a_12`, `survival_a_24`…. They are keyed by time."""
    stem = plain_name(risk).replace("risk", "survival", 1)
    found = {name: re.fullmatch(rf"{stem}_(\d+)", plain_name(name)) for name in sheet}
    return dict(sorted((float(match[1]), name) for name, match in found.items() if match))


def _plain(text: str) -> str:
    """`1.0` and `+1` are `1`, and an accent is one character however it was stored."""
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    return re.sub(r"^\+?(-?\d+)([.,]0*)?$", r"\1", text)


def _same_spelling(column: pd.Series) -> pd.Series:
    """Give values that differ only in letter case, or as `1.0` and `1`, one spelling."""
    plain = column.map(_plain, na_action="ignore").astype("string")
    spelling = {text.casefold(): text for text in sorted(plain.dropna().unique(), reverse=True)}
    return plain.str.casefold().map(spelling).astype("string")


def _left_out(sheet: pd.DataFrame, table: pd.DataFrame) -> list[str]:
    notes = []
    if len(lines := sheet.index.difference(table.index)):
        notes.append(
            f"{len(lines)} of {len(sheet)} subjects are incomplete and left out for every model "
            f"(lines {', '.join(map(str, lines[:10]))}{', …' * (len(lines) > 10)})."
        )
    if unused := [name for name in sheet if name not in table and name != "subject"]:
        notes.append(f"Columns not used: {', '.join(unused)}.")
    return notes
