import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.cohorts.layout import Layout
from cingulum.cohorts.outcomes import outcomes

MONTH = 365.25 / 12


def frame(rows):
    table = pd.DataFrame(rows, columns=["who", "day", "diagnosis"])
    return table.astype({"who": "int64", "day": "float64", "diagnosis": "string"})


def outcome(history, scan=0, **rules):
    """Return event, days to it, cause of censoring and days to the last MCI, of one MCI scan."""
    rows = frame([(0, day, state) for day, state in history.items()])
    row = outcomes(frame([(0, scan, "MCI")]), rows, Layout(**rules)).iloc[0]
    if pd.isna(row["event"]):
        return None
    cause = None if pd.isna(row["censored_by"]) else row["censored_by"]
    days, last = (round(row[name] * MONTH) for name in ("months_to_event", "months_to_last_mci"))
    return row["event"], days, cause, last


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ({0: "MCI", 300: "MCI", 700: "AD", 900: "AD"}, (1, 700, None, 300)),
        ({0: "MCI", 300: "MCI"}, (0, 300, "last visit", 300)),
        ({0: "MCI", 300: "CN"}, (0, 300, "last visit", 300)),
        ({0: "MCI", 300: "CN", 700: "AD"}, (1, 700, None, 300)),
        ({0: "MCI", 300: "AD", 700: "MCI"}, (1, 300, None, 0)),
        ({0: "MCI", 300: "other dementia", 700: "AD"}, (0, 300, "other dementia", 0)),
        ({0: "MCI", 300: "MCI", 900: "death"}, (0, 300, "death", 300)),
        ({0: "MCI", 300: "AD", 900: "death"}, (1, 300, None, 0)),
        ({0: "MCI", 300: "unclassified"}, None),
        ({0: "MCI"}, None),
    ],
)
def test_histories(history, expected):
    assert outcome(history) == expected


def test_time_counts_from_the_scan():
    assert outcome({0: "MCI", 700: "AD"}, scan=40) == (1, 660, None, 0)
    assert outcome({0: "MCI"}, scan=40) is None


def test_the_sustained_rule_disregards_a_dementia_that_reverts():
    history = {0: "MCI", 300: "AD", 700: "MCI"}
    assert outcome(history, reversion="sustained") == (0, 700, "last visit", 700)
    assert outcome(history | {900: "AD"}, reversion="sustained") == (1, 900, None, 700)


def test_the_midpoint_moves_events_and_not_censoring():
    assert outcome({0: "MCI", 300: "MCI", 700: "AD"}, event_time="midpoint")[1] == 500
    assert outcome({0: "MCI", 700: "other dementia"}, event_time="midpoint")[1] == 700


@given(
    st.dictionaries(
        st.tuples(st.integers(0, 2), st.integers(0, 12)),
        st.sampled_from(["CN", "MCI", "MCI", "AD", "other dementia"]),
        min_size=1,
    )
)
def test_outcomes_equal_a_walk_through_each_history(states):
    rows = frame([(who, day, state) for (who, day), state in states.items()])
    result = outcomes(rows, rows, Layout()).fillna({"event": -1, "months_to_event": 0})
    for index, (who, day, state) in rows.iterrows():
        event, end = -1, day
        for (other, later), seen in sorted(states.items()):
            if state == "MCI" and other == who and later > day:
                event, end = int(seen == "AD"), later
                if seen not in ("CN", "MCI"):
                    break
        assert result.loc[index, "event"] == event
        assert result.loc[index, "months_to_event"] == pytest.approx((end - day) / MONTH)
