import pytest

from cingulum.cohorts.export import export_table
from cingulum.cohorts.read import read_cohort
from cingulum.records.errors import InputError
from support import downloads
from support.downloads import N3, UNIFORM, ida_image, write

MONTH = 365.25 / 12


def read(root, mapping=None, format="adni"):
    mapping = mapping and str(write(root, "mapping.yaml", mapping))
    return read_cohort("c", str(root), format, mapping)


@pytest.fixture(scope="module")
def reading(tmp_path_factory):
    return read(downloads.adni(tmp_path_factory.mktemp("adni")))


def of(reading, rid):
    scans = export_table(reading.visits)
    return scans[scans["person"] == f"adni:{rid}"]


def image_ids(paths):
    return paths.str.extract(r"I(\d+)(?:\.nii)?$")[0].dropna().astype(int).tolist()


def bare(root):
    return write(root, "DXSUM.csv", "RID,EXAMDATE,DIAGNOSIS\n9001,2010-01-01,1\n").parent


def test_age_grows_from_the_baseline_age(reading):
    assert of(reading, 9001)["age"].tolist() == [69.95, 69.95, 73.01]


def test_scans_take_the_nearest_visits_diagnosis_and_never_the_screening_group(reading):
    assert of(reading, 9001)["diagnosis"].tolist() == ["MCI", "MCI", "AD"]


def test_conversion_at_a_visit_without_a_scan_counts_from_the_screening_scan(reading):
    first = of(reading, 9001).iloc[0]
    assert first["event"] == 1
    assert first["months_to_event"] == pytest.approx(750 / MONTH)  # 2012-02-10 to 2014-03-01
    assert first["months_to_last_mci"] == pytest.approx(385 / MONTH)


def test_dementia_of_another_cause_censors_although_adnimerge_says_dementia(reading):
    row = of(reading, 9002).iloc[0]
    assert row[["event", "censored_by"]].tolist() == [0, "other dementia"]
    assert row["months_to_event"] == pytest.approx(396 / MONTH)


def test_each_tracer_gets_a_row_with_its_own_suvr(reading):
    pets = of(reading, 9001).dropna(subset="pet")
    assert image_ids(pets["mri"]) == [101, 101]
    assert pets.set_index("tracer")["suvr"].to_dict() == {"florbetapir": 1.42, "flortaucipir": 1.61}


def test_a_processed_image_has_the_scanner_of_its_original(reading):
    assert set(of(reading, 9001)["scanner"]) == {"SIEMENS TRIOTIM 3T"}


def test_a_five_digit_rid_without_adnimerge_and_a_negative_centiloid(reading):
    row = of(reading, 19003).iloc[0]
    assert row[["diagnosis", "sex", "site", "centiloid"]].tolist() == ["CN", "M", "999", -4]
    assert row["age"] == pytest.approx(70, abs=0.02)
    assert row["mri"].endswith("/I300")


def test_a_failed_amyloid_measure_gives_way_and_limits_are_numbers(reading):
    assert of(reading, 9002).iloc[0][["amyloid", "csf_abeta"]].tolist() == [0, 1700]
    assert of(reading, 9001).iloc[0][["amyloid", "csf_abeta"]].tolist() == [1, 200]


def test_withdrawn_participants_are_left_out(reading):
    assert "adni:10001" not in set(reading.visits["person"])
    assert "381_S_10001" in set(reading.left_out["subject"])


def test_a_mapping_sets_cut_offs_and_keeps_further_scores(tmp_path, reading):
    mapping = """
        cutoffs: {flortaucipir: 1.3}
        scores: [faq]
        tables: {adnimerge: {columns: {faq: FAQ}}}
        """
    amended = read(downloads.adni(tmp_path), mapping)
    assert of(amended, 9001).iloc[0][["tau", "faq"]].tolist() == [1, 2]
    assert "tau" not in reading.visits


def test_the_older_dxsum_gives_the_current_state_in_each_phase(tmp_path):
    rows = [f"ADNI2,{code},2012-01-01,-4,{code}," for code in range(1, 10)]
    rows += ["ADNI1,10,2006-01-01,2,,", "ADNI3,11,2018-01-01,,-1,3"]
    header = "Phase,RID,EXAMDATE,DXCURREN,DXCHANGE,DIAGNOSIS"
    write(tmp_path, "DXSUM_PDXCONV_ADNIALL.csv", "\n".join([header, *rows]))
    states = read(tmp_path).visits.set_index("subject")["diagnosis"]
    expected = ["CN", "MCI", "AD", "MCI", "AD", "AD", "CN", "MCI", "CN", "MCI", "AD"]
    assert [states[str(rid)] for rid in range(1, 12)] == expected


def test_a_returning_participant_starts_no_new_baseline(tmp_path):
    text = "RID,VISCODE,EXAMDATE,DIAGNOSIS\n1,bl,2010-01-01,2\n1,init,2011-01-01,3\n1,y1,,3\n"
    reading = read(write(tmp_path, "DXSUM.csv", text).parent)
    assert reading.visits["days"].tolist() == [0, 365]
    assert reading.left_out["item"].tolist() == ["DXSUM.csv, line 4"]


def test_repeats_and_second_field_strengths_are_no_follow_ups(tmp_path):
    descriptions = ["MPR__GradWarp", N3, "MPR-R__GradWarp__B1_Correction__N3", "MPRAGE_ND"]
    descriptions += ["MPRAGE_GRAPPA2", "MPRAGE_Repeat", f"{N3}__Mask", "Axial_FLAIR"]
    for image, description in enumerate(descriptions):
        ida_image(tmp_path, "999_S_9001", description, "2010-01-01", image)
    ida_image(tmp_path, "999_S_9001", "MPR__GradWarp", "2010-01-25", 20)
    ida_image(tmp_path, "999_S_9001", "MPRAGE", "2010-07-01", 30)
    reading = read(bare(tmp_path))
    assert image_ids(reading.visits["mri"]) == [1, 30]
    assert len(reading.left_out) == 8


def test_the_most_processed_late_pet_is_chosen_and_fdg_has_no_prefix(tmp_path):
    descriptions = ["Co-registered_Dynamic", UNIFORM, "Co-registered,_Averaged"]
    descriptions += [f"AV45_Early_{UNIFORM}", f"XY99_{UNIFORM}"]
    for image, description in enumerate(descriptions):
        ida_image(tmp_path, "999_S_9001", description, "2010-01-01", image, kind="PT")
    reading = read(bare(tmp_path))
    assert image_ids(reading.visits["pet"]) == [1]
    assert reading.visits["tracer"].tolist() == ["fdg"]
    assert "the PET's tracer is unknown" in set(reading.left_out["reason"])


def test_series_folders_and_loose_files_join_on_subject_and_image_id(tmp_path):
    name = "ADNI_999_S_9001_MR_MPR__N3_Br_20200311101500123_S5_I{}.nii".format
    write(tmp_path, f"ADNI/999_S_9001/MPR__N3/2010-01-01_10_00_00.0/S5/{name(7)}")
    write(tmp_path, f"loose/{name(8)}")
    write(tmp_path, f"loose/{name(9)}")
    rows = "8,999_S_9001,3/4/2011\nI9,999_S_9002,3/4/2012\n"
    write(tmp_path, "mine.csv", "Image Data ID,Subject,Acq Date\n" + rows)
    protocol = "Field Strength=1.5;Manufacturer=GE MEDICAL SYSTEMS;Mfg Model=SIGNA EXCITE"
    write(tmp_path, "s.csv", f"Subject ID,Image ID,Imaging Protocol\n999_S_9001,7,{protocol}\n")
    reading = read(bare(tmp_path))
    assert reading.visits["days"].tolist() == [0, 427]  # to 4 March, not 3 April
    assert reading.visits.loc[0, "scanner"] == "GE SIGNA EXCITE 1.5T"
    assert image_ids(reading.left_out["item"]) == [9]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("other.csv", "RID\n1\n", "no rows of the table adnimerge"),
        ("DXSUM.csv", "RID,DIAGNOSIS\n1,1\n", "no column EXAMDATE"),
        ("DXSUM.csv", "RID,EXAMDATE,DXNEW\n1,2010-01-01,1\n", "DXSUM has no diagnosis"),
        ("DXSUM.csv", "RID,EXAMDATE,DIAGNOSIS\n1,2010-01-01,7\n", "line 2.*no known diagnosis"),
    ],
)
def test_an_unusable_download_is_refused(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, name, text).parent)


def test_tadpole_takes_the_last_word_and_scales_ventricles_once(tmp_path):
    visits = read(downloads.tadpole(tmp_path), format="tadpole").visits
    assert visits["diagnosis"].dropna().tolist() == ["MCI", "AD", "CN", "MCI", "AD"]
    assert visits.dropna(subset="diagnosis")["age"].tolist() == [70, 72, 80, 82, 84]
    assert visits["ventricles_icv"].dropna().tolist() == [0.02, 0.025, 0.031]
    assert visits["adas13"].dropna().tolist() == [18, 9, 14, 30]


def test_the_challenges_protocol_hides_everything_from_2018(tmp_path):
    visits = read(downloads.tadpole(tmp_path), "until: 2017-12-31", "tadpole").visits
    person = visits[visits["person"] == "adni:9004"]
    assert person["diagnosis"].tolist() == ["CN", "MCI"]
    assert person["event"].isna().all()
