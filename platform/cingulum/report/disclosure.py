"""What a report may show where the licences forbid sharing participant-level data."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from cingulum.report.contents import Subgroup

MIN_PEOPLE = 10  # behind any table row or plotted point
MIN_OUTCOMES = 5  # of each outcome in a subgroup, and of events between two points of a curve


def shareable(subgroups: Sequence[Subgroup]) -> list[Subgroup]:
    """Drop the small groups of one division of the people.

    Subtracting the rest from the total would give a lone dropped group away, so the next smallest
    go too, until at least two groups and `MIN_PEOPLE` people are left out.
    """
    hidden = [g for g in subgroups if g.people < MIN_PEOPLE or g.rarest < MIN_OUTCOMES]
    rest = sorted((g for g in subgroups if g not in hidden), key=lambda group: -group.people)
    while hidden and rest and (len(hidden) < 2 or sum(g.people for g in hidden) < MIN_PEOPLE):
        hidden.append(rest.pop())
    return [group for group in subgroups if group in rest]


def shown_subgroups(
    subgroups: Sequence[Subgroup], participant_level: bool
) -> tuple[list[Subgroup], dict[str, int]]:
    """Return the groups that may be shown, and how many of each division are left out."""
    kept, hidden = [], {}
    for by, members in groupby(subgroups, lambda group: group.by):
        groups = list(members)
        shown = groups if participant_level else shareable(groups)
        if "cohort" in hidden and by.startswith("site"):
            shown = []  # they would add up to a cohort that is left out
        kept += shown
        if len(shown) < len(groups):
            hidden[by] = len(groups) - len(shown)
    return kept, hidden


def left_out_note(hidden: Mapping[str, int]) -> str:
    counts = ", ".join(f"{count} by {by}" for by, count in hidden.items())
    return (
        f"Groups left out: {counts}. They have fewer than {MIN_PEOPLE} subjects or fewer than "
        f"{MIN_OUTCOMES} with one outcome, or would let such a group be worked out from the total."
    )
