"""What a report may show where the licences forbid sharing participant-level data."""

from collections.abc import Sequence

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
