import pytest

from cingulum.cohorts.export import export_table
from cingulum.cohorts.read import read_cohort
from support import downloads


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    root = downloads.aibl(tmp_path_factory.mktemp("aibl"))
    return export_table(read_cohort("c", str(root), "aibl").visits)


def test_diagnoses_are_dated_month_first_by_whichever_test_has_a_date(scans):
    first = scans.iloc[0]
    assert first[["days", "diagnosis", "event"]].tolist() == [30, "MCI", 1]
    assert first["months_to_event"] == pytest.approx(2161 * 12 / 365.25)
    assert first["months_to_last_mci"] == pytest.approx(516 * 12 / 365.25)


def test_the_ragged_table_gives_the_tracer_and_the_repeat_is_not_chosen(scans):
    assert [scans.loc[0, name][-3:] for name in ("mri", "pet")] == ["/I1", "/I4"]
    assert scans.loc[0, "tracer"] == "flutemetamol"
    assert len(scans) == 2


def test_the_table_of_a_performed_mri_gives_its_field_strength(scans):
    assert scans["scanner"].tolist() == ["1 3T", "2 1.5T"]


def test_age_counts_from_the_middle_of_the_birth_year(scans):
    assert scans["age"].tolist() == [68.59, 59.67]


def test_unknown_codes_give_no_label(scans):
    assert scans.loc[1, ["diagnosis", "apoe4"]].isna().all()
    assert scans.loc[0, "apoe4"] == 2
