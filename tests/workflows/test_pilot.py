import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from cingulum.workflows.pilot import pilot_rows


def table(cells):
    rows = [
        {"site": site, "diagnosis": diagnosis, "mri": mri, "visit": f"v{n}", "person": f"p{n // 2}"}
        for n, (site, diagnosis, mri) in enumerate(cells)
    ]
    return pd.DataFrame(rows).assign(cohort="c", pet=None, tracer=None).astype("string")


def test_rare_sites_and_diagnoses_are_in_a_small_pilot():
    common = [("big", "CN", "f")] * 200
    visits = table([*common, ("big", "AD", "f"), ("small", "CN", "f"), ("small", None, "f")])
    picked = pilot_rows(visits, 4)
    assert len(picked.drop_duplicates(["site", "diagnosis"])) == 4


def test_the_seed_chooses_and_people_are_not_repeated():
    visits = table([("a", "CN", "f")] * 100)
    first, second = (pilot_rows(visits, 30, seed) for seed in (0, 1))
    assert first["person"].is_unique
    assert list(first.index) != list(second.index)


cell = st.tuples(
    st.sampled_from("abc"), st.sampled_from(["CN", "AD", None]), st.sampled_from(["f", None])
)


@given(st.lists(cell, min_size=1, max_size=30), st.integers(1, 30))
def test_pilots_nest_and_ignore_the_order_of_rows(cells, size):
    visits = table(cells)
    picked = pilot_rows(visits, size)
    assert len(picked) == min(size, visits["mri"].notna().sum())
    assert picked["mri"].notna().all()
    assert picked.index.is_monotonic_increasing
    assert set(picked["visit"]) == set(pilot_rows(visits[::-1], size)["visit"])
    assert set(picked["visit"]) <= set(pilot_rows(visits, size + 3)["visit"])
