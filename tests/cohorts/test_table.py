import pandas as pd
import pytest

from cingulum.cohorts.read import read_cohort
from cingulum.records.errors import InputError
from cingulum.records.visits import COLUMNS
from support.downloads import write


def read(tmp_path, text, mapping=None, name="study"):
    mapping = mapping and str(write(tmp_path, "mapping.yaml", mapping))
    return read_cohort(name, str(write(tmp_path, "visits.csv", text)), mapping=mapping)


def test_a_table_becomes_the_visit_table(tmp_path):
    write(tmp_path, "scans/a.nii")
    reading = read(
        tmp_path,
        """
        Subject;Date;Age;Sex;Diagnosis;MRI;CSF p-Tau (pg/mL);Postcode;Visit;Amyloid
        007;31.12.2021;;;Dementia;;;;m24;
        007;01.01.2020;70,5;female;lmci;scans\\a.nii;21,5;01234;bl;positive
        """,
    )
    visits = reading.visits
    assert visits.dtypes.astype(str).iloc[: len(COLUMNS)].to_dict() == COLUMNS
    assert visits.iloc[0].dropna().to_dict() == {
        **dict.fromkeys(["cohort", "site", "scanner", "pet_scanner"], "study"),
        **{"subject": "007", "person": "study:007", "visit": "007_d0", "days": 0, "age": 70.5},
        **{"sex": "F", "diagnosis": "MCI", "mri": f"{tmp_path}/scans/a.nii", "space": "native"},
        **{"event": 1, "months_to_event": 730 / 30.4375, "months_to_last_mci": 0, "amyloid": 1},
        **{"csf_p_tau_pg_ml": 21.5, "postcode": "01234", "own_visit": "bl"},
    }
    assert visits.loc[1, ["days", "age", "sex", "diagnosis"]].tolist() == [730, 72.5, "F", "AD"]
    assert reading.left_out.empty


def test_days_count_from_the_first_visit_imaged_or_not(tmp_path):
    visits = read(tmp_path, "subject,days,diagnosis,mri\na,130,,x\na,100,CN,\n").visits
    assert visits["days"].tolist() == [0, 30]


def test_a_missing_image_is_reported_and_keeps_its_row(tmp_path):
    write(tmp_path, "here.nii")
    reading = read(tmp_path, "subject,mri\na,here.nii\nb,gone.nii\n")
    assert reading.visits["mri"].notna().all()
    assert reading.left_out.to_numpy().tolist() == [
        ["b", f"{tmp_path}/gone.nii", "the image file does not exist"]
    ]
    assert any("gone.nii" in note for note in reading.notes)


def test_visits_without_a_time_are_neither_rescans_nor_follow_up(tmp_path):
    text = "subject,age,diagnosis,mri\na,70,MCI,1\na,72,AD,2\nb,60,CN,3\n"
    visits = read(tmp_path, text).visits
    assert visits["days"].fillna(-1).tolist() == [-1, -1, 0]
    assert visits["event"].isna().all()
    assert visits["visit"].is_unique


def test_fine_ages_stand_in_for_dates(tmp_path):
    visits = read(tmp_path, "subject,age,diagnosis,mri\na,72.25,AD,2\na,70.25,MCI,1\n").visits
    assert visits["days"].tolist() == [0, 730]


def test_a_copied_row_is_no_rescan_and_a_footer_is_no_person(tmp_path):
    reading = read(tmp_path, "subject,days,mri\na,0,x\na,0,x\na,0,y\nExported by Kim,,\n")
    assert len(reading.visits) == 2
    assert {"line 3", "line 5"} <= set(reading.left_out["item"])


def test_letter_case_splits_neither_a_person_nor_a_site(tmp_path):
    text = "subject,days,site,mri\nS1,0,Lund,a\ns1,400,LUND,b\nS1,800,Lund,c\nS1,999,Lund.,d\n"
    visits = read(tmp_path, text).visits
    assert set(visits["person"]) == {"study:S1"}
    assert set(visits["site"]) == {"Lund"}


def test_an_id_that_became_a_float_is_the_same_id(tmp_path):
    visits = read(tmp_path, "subject,days,mri\n12,0,x\n12.0,400,y\n012,0,z\n").visits
    assert visits["subject"].tolist() == ["012", "12", "12"]


def test_contradictory_sex_is_left_out(tmp_path):
    reading = read(tmp_path, "subject,days,sex,mri\na,0,F,x\na,400,M,y\n")
    assert reading.visits["sex"].isna().all()
    assert "sex" in set(reading.left_out["item"])


def test_a_lone_event_column_is_no_outcome(tmp_path):
    visits = read(tmp_path, "subject,event,diagnosis,mri\na,baseline,MCI,x\n").visits
    assert visits.loc[0, "own_event"] == "baseline"
    assert visits["event"].isna().all()


def test_stated_outcomes_stand(tmp_path):
    text = "subject,date,diagnosis,mri,event,months_to_event\na,2020-01-01,MCI,x,0,30\n"
    row = read(tmp_path, text).visits.iloc[0]
    assert row[["days", "event", "months_to_event"]].tolist() == [0, 0, 30]
    assert row["censored_by"] == "last visit"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,mri\n", "no rows"),
        ("subject,age\na,70\n", "no column named mri or pet"),
        ("name,mri\na,x\n", "no column named subject"),
        ("subject,mri\n,x\n", "line 2.*no subject id"),
        ("subject,diagnosis,mri\na,CN,x\nb,impaired,y\n", "line 3.*'impaired' is no known diag"),
        ("subject,diagnosis,mri\na,1,x\n", "line 2.*'1' is no known diagnosis"),
        ("subject,sex,mri\na,1,x\n", "line 2.*'1' is no known sex"),
        ("subject,age,mri\na,840,x\n", "line 2.*outside"),
        ("subject,date,mri\na,01/02/2020,x\n", "line 2.*ambiguous"),
        ("subject,days,diagnosis,mri\na,0,MCI,x\na,,AD,\n", "line 3.*gives no time"),
        ("subject,days,diagnosis,mri\na,0,MCI,x\na,0,AD,\n", "line 3.*contradicts"),
        ("subject;days;mri\na;0;x\na;1.096;y\n", "line 3.*ambiguous"),
        ("subject,mri\n1.23E+11,x\n", "line 2.*spreadsheet has damaged"),
        ("subject,mri\n#REF!,x\n", "line 2.*spreadsheet has damaged"),
        ("subject,mri\na,\n", "no usable table visits"),
        ("subject,pet\na,x\n", "line 2.*no known tracer"),
        ("subject,pet,tracer\na,x,DASB\n", "line 2.*'DASB' names no known tracer"),
        ("subject,days,person,mri\na,0,p,x\na,9,q,y\n", "line 3.*not the person"),
        ("subject,mri,event,months_to_event\na,x,1,\n", "line 2.*filled together"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_mapping_reads_an_extract_with_its_own_names_and_codes(tmp_path):
    text = """
        sid,scan_day,gender,status,diagnosis,t1,tau_pet,ligand,abnormal,mmse_score
        BF1,01/02/2020,1,2,free text,a.nii,b.nii,RO948,+,28
        BF1,01/02/2022,1,9,,,,,-,22
        """
    mapping = """
        dates: day first
        columns:
          subject: sid
          date: scan_day
          diagnosis: status
          mri: t1
          pet: tau_pet
          tracer: ligand
          amyloid: abnormal
          mmse: mmse_score
        codes:
          sex: {0: M, 1: F}
          diagnosis: {2: mci, 9: other dementia}
          amyloid: {"+": 1, "-": 0}
        """
    visits = read(tmp_path, text, mapping).visits
    first = visits.iloc[0]
    assert first[["sex", "diagnosis", "tracer", "mmse"]].tolist() == ["F", "MCI", "ro948", 28]
    assert first[["censored_by", "own_diagnosis"]].tolist() == ["other dementia", "free text"]
    assert visits["amyloid"].tolist() == [1, 0]


@pytest.mark.parametrize("word", ["probable AD", "probable_AD", "Probable AD."])
def test_a_mapping_overrules_a_shipped_code_in_any_spelling(tmp_path, word):
    mapping = f"codes: {{diagnosis: {{{word}: MCI}}}}"
    visits = read(tmp_path, f"subject,dx,mri\na,{word},x\n", mapping).visits
    assert visits["diagnosis"].tolist() == ["MCI"]


def test_the_code_for_all_the_rest_leaves_missing_cells_missing(tmp_path):
    text = "subject,dx,mri\na,CN,x\nb,patient,y\nc,n/a,z\n"
    visits = read(tmp_path, text, 'codes: {diagnosis: {"*": AD}}').visits
    assert visits["diagnosis"].fillna("none").tolist() == ["CN", "AD", "none"]


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ("columns: {diagnosis: dx_typo}", "no column named dx_typo"),
        ("columns: {diagnosys: status}", "Did you mean diagnosis"),
        ("colums: {subject: a}", "Did you mean columns"),
        ("codes: {diagnosis: {x: ill}}", "reads diagnosis 'x' as 'ill'"),
        ("codes: {diagnosys: {x: AD}}", "Did you mean diagnosis"),
        ("windows: {pet: -1}", "windows.pet"),
    ],
)
def test_a_faulty_mapping_is_refused(tmp_path, mapping, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "subject,status,mri\na,CN,x\n", mapping)


def test_people_belong_to_their_cohort_unless_their_id_or_the_user_says_otherwise(tmp_path):
    text = "subject,mri\n999_S_9001,x\n0042,y\n"
    for mapping, people in [
        (None, ["adni:9001", "study:0042"]),
        ("people: ADNI", ["adni:42", "adni:9001"]),
        ("people: lab", ["adni:9001", "lab:0042"]),
        ("people: aibl", ["adni:9001", "aibl:42"]),
    ]:
        assert read(tmp_path, text, mapping).visits["person"].tolist() == people
    stated = read(tmp_path, "subject,person,mri\na,999_S_9001,x\nb,P7,y\nc,,z\n").visits
    assert stated["person"].tolist() == ["adni:9001", "person:P7", "study:c"]


def test_the_order_of_rows_does_not_matter(tmp_path):
    header = "subject,days,diagnosis,mri,pet,tracer\n"
    rows = ["a,0,MCI,x,,\n", "a,0,,y,,\n", "a,9,,,p,pib\n", "a,700,AD,,,\n", "b,0,CN,z,,\n"]
    one, other = (read(tmp_path, header + "".join(r)).visits for r in (rows, rows[::-1]))
    pd.testing.assert_frame_equal(one, other)
