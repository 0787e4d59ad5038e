import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.learning.sampling import PersonSampler, step_generator
from cingulum.learning.views import Views
from support import learning as tiny


def test_cohorts_are_evened_out_and_sites_tempered_whatever_the_number_of_visits():
    places = {("a", "big"): (360, 1), ("a", "small"): (40, 3), ("b", "big"): (50, 1)}
    visits = tiny.table(
        {"person": f"{cohort}{site}{n}", "cohort": cohort, "site": site}
        for (cohort, site), (people, repeats) in places.items()
        for n in list(range(people)) * repeats
    )
    sampler = PersonSampler(visits, np.arange(len(visits)))
    drawn = [r[0] for step in range(1500) for r in sampler.draw(step_generator(0, 1, step), 4)]
    shares = visits.loc[drawn].value_counts(["cohort", "site"], normalize=True)
    # The square roots of 360 and 40 are as 3 to 1.
    assert list(shares[list(places)]) == pytest.approx([0.375, 0.125, 0.5], abs=0.02)


@pytest.mark.parametrize("count", [1, 5, 12, 40])
def test_a_draw_holds_different_people_with_all_their_allowed_rows(count):
    visits = tiny.study()
    allowed = np.flatnonzero((visits["split"] == "train") & (visits["days"] < 900))
    drawn = PersonSampler(visits, allowed).draw(step_generator(0, 1, 0), count)
    people = [visits["person"][rows[0]] for rows in drawn]
    assert len(set(people)) == len(people) == min(count, 12)
    for person, rows in zip(people, drawn, strict=True):
        assert list(rows) == [row for row in allowed if visits["person"][row] == person]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 1)), max_size=30), st.integers(1, 5))
def test_ranks_share_out_every_view_once_and_fetch_no_scan_twice(scans, world):
    row, modality = np.array(scans, dtype=int).reshape(-1, 2).T
    views = Views(row, modality, np.zeros_like(row))
    shares = [views.share(rank, world) for rank in range(world)]
    assert sorted(np.concatenate(shares)) == list(range(len(scans)))
    assert sum(len({scans[n] for n in share}) for share in shares) == len(set(scans))
    assert np.ptp([len(share) for share in shares]) <= max(map(scans.count, scans), default=0)
