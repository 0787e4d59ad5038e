"""Conversion from MCI to Alzheimer's dementia, from the whole clinical history."""

import pandas as pd

from cingulum.cohorts.layout import Layout
from cingulum.cohorts.pairing import nearest
from cingulum.records.visits import DAYS_PER_MONTH

OUTCOMES = ("event", "months_to_event", "censored_by", "months_to_last_mci")
_DEMENTIAS = ["AD", "other dementia"]


def outcomes(visits: pd.DataFrame, history: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Return the `OUTCOMES` of each visit, with time counted from that visit.

    Both tables have `who`, `day` and `diagnosis`. For an MCI visit:

    - The next diagnosis of dementia ends follow-up: as an event if it is AD, else as censoring.
    - Without one, the last diagnosis censors, and a later death is named as the cause.
    - A return to CN leaves the person at risk. Under `reversion: sustained`, a dementia that is
      followed by CN or MCI is disregarded.
    - `months_to_last_mci` is the last time known to be free of dementia, so that an event lies
      between it and `months_to_event`.

    Other visits, and those without a later diagnosis, have no outcome.
    """
    index = visits[visits["diagnosis"].isin(["MCI"])]
    history = history.assign(on=history["day"])
    free = history[history["diagnosis"].isin(["CN", "MCI"])]
    dementia = history[history["diagnosis"].isin(_DEMENTIAS)]
    if layout.reversion == "sustained":
        dementia = dementia[~reverted(dementia, history)]

    onset = nearest(index, dementia, "on", direction="forward")
    kind = nearest(index, dementia, "diagnosis", direction="forward")
    before_onset = nearest(index.assign(day=onset), free, "on", direction="backward")
    last_seen = index["who"].map(free.groupby("who")["day"].max())
    last_free = (before_onset.where(onset.notna(), last_seen) - index["day"]).clip(lower=0)
    days = (onset - index["day"]).fillna(last_free)
    event = kind.isin(["AD"])
    if layout.event_time == "midpoint":
        days = days.mask(event, (days + last_free) / 2)

    died = index["who"].isin(history.loc[history["diagnosis"].isin(["death"]), "who"])
    cause = kind.fillna(died.map({True: "death", False: "last visit"}).astype("string"))
    result = pd.DataFrame(
        {
            "event": event.astype("float64"),
            "months_to_event": days / DAYS_PER_MONTH,
            "censored_by": cause.mask(event),
            "months_to_last_mci": last_free / DAYS_PER_MONTH,
        }
    )
    return result[days > 0].reindex(visits.index)


def reverted(rows: pd.DataFrame, history: pd.DataFrame) -> pd.Series:
    """Return which rows state a dementia that a later diagnosis of CN or MCI takes back."""
    free = history[history["diagnosis"].isin(["CN", "MCI"])]
    last_free = rows["who"].map(free.groupby("who")["day"].max())
    return rows["diagnosis"].isin(_DEMENTIAS) & (rows["day"] < last_free)
