import pytest

from cingulum.cohorts.export import export_table
from cingulum.cohorts.read import read_cohort
from support import downloads
from support.downloads import oasis_image, write


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    root = downloads.oasis3(tmp_path_factory.mktemp("oasis"))
    return export_table(read_cohort("oasis", str(root), "oasis3").visits)


def test_people_seen_on_the_same_days_keep_their_own_scores(scans):
    assert scans[["subject", "diagnosis", "mmse", "sex", "apoe4"]].to_numpy().tolist() == [
        ["OAS39001", "MCI", 27, "F", 1],
        ["OAS39001", "MCI", 27, "F", 1],
        ["OAS39002", "CN", 30, "M", 0],
    ]


def test_time_runs_from_entry_also_through_negative_days(scans):
    assert scans["days"].tolist() == [123, 123, 125]
    assert scans["age"].tolist() == [70.34, 70.34, 60.34]
    assert scans.loc[0, "months_to_event"] == pytest.approx((800 - 123) * 12 / 365.25)


def test_the_batch_is_the_scanner_from_a_table_or_a_sidecar(scans):
    assert scans["scanner"].unique().tolist() == ["SIEMENS TRIOTIM 3T", "SIEMENS SONATA 1.5T"]


def test_each_tracer_has_its_own_centiloid_cut_off(scans):
    assert scans["centiloid"].tolist() == [18, 18, 18]
    assert scans["amyloid"].tolist() == [0, 0, 1]


def test_a_cdr_of_a_half_decides_nothing_and_not_every_dementia_is_ad(tmp_path):
    cases = {
        "0.5,uncertain dementia": "",
        "0.5,.": "",
        "0.5,AD Dementia": "AD",
        "1,DLBD- primary": "",
        "1,AD dem cannot be primary": "",
        "2,.": "",
        "0,No dementia": "CN",
    }
    rows = [f"OAS3900{n},0,{case}" for n, case in enumerate(cases)]
    write(tmp_path, "OASIS3_UDSb4_cdr.csv", "\n".join(["OASISID,days_to_visit,CDRTOT,dx1", *rows]))
    visits = read_cohort("c", str(tmp_path), "oasis3").visits
    assert visits["diagnosis"].fillna("").tolist() == list(cases.values())


def test_the_legacy_export_with_a_years_window_one_pet_run_and_no_pup_image(tmp_path):
    header = "ADRC_ADRCCLINICALDATA ID,cdr,mmse,ageAtEntry,dx1\n"
    write(tmp_path, "me.csv", header + "OAS39001_ClinicalData_d0000,0,30,65,Cognitively normal\n")
    for run in (1, 2):
        oasis_image(tmp_path, "OAS39001", 365, "PIB", run)
    oasis_image(tmp_path, "OAS39001", 731)
    write(tmp_path, "OAS39001_PIB_PUPTIMECOURSE_d0365/x_msum_SUVR.nii.gz")
    reading = read_cohort("c", str(tmp_path), "oasis3")
    scans = export_table(reading.visits)
    assert scans["diagnosis"].fillna("").tolist() == ["CN", ""]
    assert scans["age"].tolist() == [66, 67]
    assert "run-02" in scans.loc[0, "pet"]
    assert len(reading.left_out) == 2
