from pathlib import Path

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from cingulum.cohorts.pairing import nearest
from cingulum.cohorts.read import read_cohort
from support.downloads import write


def scans(tmp_path, *rows, mapping=None):
    """Return days, diagnosis, MRI and PET of each imaged row, with `-` for what is missing."""
    text = "\n".join(["subject,days,diagnosis,mri,pet,tracer", *rows])
    mapping = mapping and str(write(tmp_path, "mapping.yaml", mapping))
    visits = read_cohort("c", str(write(tmp_path, "t.csv", text)), mapping=mapping).visits
    visits = visits.dropna(subset=["mri", "pet"], how="all")
    return [
        " ".join([f"{days:g}", *(Path(text).name for text in texts)])
        for days, texts in zip(
            visits["days"], visits[["diagnosis", "mri", "pet"]].fillna("-").to_numpy(), strict=True
        )
    ]


def test_a_scan_takes_the_nearest_diagnosis_of_its_own_subject_within_the_window(tmp_path):
    rows = ["a,0,CN", "a,180,,m", "a,600,,n", "a,781,MCI", "b,0,CN", "b,600,AD"]
    assert scans(tmp_path, *rows) == ["180 CN m -", "600 - n -"]
    assert scans(tmp_path, *rows, mapping="windows: {diagnosis: 181}")[1] == "600 MCI n -"


def test_a_nearer_other_dementia_is_not_passed_over(tmp_path):
    assert scans(tmp_path, "a,0,MCI", "a,100,,m", "a,110,FTD") == ["100 - m -"]


def test_an_mri_takes_the_closest_pet_of_each_tracer(tmp_path):
    rows = ["a,0,,m", "a,10,,,p,pib", "a,50,,,q,pib", "a,90,,,r,fdg", "a,181,,,s,av1451"]
    assert scans(tmp_path, *rows) == ["0 - m p", "0 - m r", "50 - - q", "181 - - s"]


def test_a_stated_pair_keeps_its_pet_and_a_rescan_gets_none(tmp_path):
    rows = ["a,0,,m,p,pib", "a,0,,n", "a,5,,,q,pib", "a,5,,,r,fdg"]
    assert scans(tmp_path, *rows) == ["0 - m p", "0 - m r", "0 - n -", "5 - - q"]


def test_no_pair_crosses_subjects_or_a_conversion(tmp_path):
    rows = ["a,0,MCI,m", "a,100,AD,,p,pib", "b,0,MCI,,q,pib"]
    assert scans(tmp_path, *rows) == ["0 MCI m -", "100 AD - p", "0 MCI - q"]


POINTS = st.lists(st.tuples(st.integers(0, 2), st.integers(-9, 9)), unique=True)


@given(POINTS, POINTS, st.integers(0, 6))
def test_nearest_equals_a_search_of_all_pairs(left, right, window):
    rows, others = (
        pd.DataFrame(points, columns=["who", "day"]).astype({"who": "int64", "day": "float64"})
        for points in (left, right)
    )
    result = nearest(rows, others.assign(value=others["day"]), "value", window).fillna(99)
    for (who, day), value in zip(left, result, strict=True):
        close = [(abs(d - day), d) for w, d in right if w == who and abs(d - day) <= window]
        assert value == min(close, default=(0, 99))[1]
