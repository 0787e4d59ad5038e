"""What holds for every format: one identity, an export that reads back, and S3 as a source."""

import pandas as pd
import pytest

from cingulum.cohorts.export import export_table
from cingulum.cohorts.formats import FORMATS
from cingulum.cohorts.identity import study_person
from cingulum.cohorts.read import read_cohort
from cingulum.records.errors import InputError
from cingulum.records.sheets import sheet_bytes
from cingulum.store.sources import filesystem
from support import downloads
from support.downloads import write


def table(root):
    text = """
        subject,days,diagnosis,mri,pet,tracer,note,code
        007,-30,MCI,,,,=1+1,01
        007,0,,scans/a.nii,,,,
        007,20,,,scans/gone.nii,AV-45,,
        007,140,,scans/dicom,,,,
        007,300,,scans/a.nii,,,,
        007,900,dead,,,,,
        """
    for name in ("scans/a.nii", "scans/dicom/1.dcm"):
        write(root, name)
    return write(root, "visits.csv", text)


LAYOUTS = {
    "table": table,
    "bids": downloads.bids,
    "caps": lambda root: downloads.clinica(root) / "CAPS",
    "adni": downloads.adni,
    "oasis3": downloads.oasis3,
    "aibl": downloads.aibl,
    "miriad": downloads.miriad,
    "tadpole": downloads.tadpole,
}


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "tadpole"])
def test_an_export_reads_back_the_same(tmp_path, format):
    exported = export_table(read_cohort("c", str(LAYOUTS[format](tmp_path)), format).visits)
    (tmp_path / "export.csv").write_bytes(sheet_bytes(exported))
    again = export_table(read_cohort("other", str(tmp_path / "export.csv")).visits)
    assert sheet_bytes(again) == sheet_bytes(exported)


@pytest.mark.parametrize("format", FORMATS)
def test_s3_reads_as_a_folder_does(tmp_path, s3_uri, format):
    path = str(LAYOUTS[format](tmp_path))
    with filesystem(s3_uri) as fs:
        files = [file for file in tmp_path.rglob("*") if file.is_file()]
        fs.pipe({f"{s3_uri}/{file.relative_to(tmp_path)}": file.read_bytes() for file in files})
    local = read_cohort("c", path, format)
    remote = read_cohort("c", path.replace(str(tmp_path), s3_uri), format)
    for here, there in ((local.visits, remote.visits), (local.left_out, remote.left_out)):
        assert sheet_bytes(there).replace(s3_uri.encode(), bytes(tmp_path)) == sheet_bytes(here)


@pytest.mark.parametrize("format", FORMATS)
def test_a_wrong_path_is_refused(tmp_path, format):
    write(tmp_path, "notes.txt")
    for path in (tmp_path, tmp_path / "none", tmp_path / "notes.txt"):
        with pytest.raises(InputError, match=str(path)):
            read_cohort("c", str(path), format)


@pytest.mark.parametrize(
    ("format", "mapping", "message"),
    [
        ("adni", "cutoffs: {florbetapir: 1.2}", "`cutoffs` has no entry `florbetapir`"),
        ("tadpole", "cutoffs: {Flortaucipir: 1.3}", "Did you mean flortaucipir"),
        ("oasis3", "cutoffs: {av45: 25}", "`cutoffs` has no entry `av45`.*florbetapir"),
        ("table", "cutoffs: {pib: 1.4}", "`cutoffs` has no entry `pib`"),
        ("oasis3", "patterns: {diagnoses: {mild: MCI}}", "Did you mean diagnosis"),
        ("aibl", "until: 2017-12-31", "`until` applies only to"),
        ("table", "withdrawn: '007'", "`withdrawn` applies only to"),
    ],
)
def test_a_mapping_entry_that_the_format_would_ignore_is_refused(
    tmp_path, format, mapping, message
):
    path = LAYOUTS[format](tmp_path)
    with pytest.raises(InputError, match=message):
        read_cohort("c", str(path), format, str(write(tmp_path, "mapping.yaml", mapping)))


def test_a_dicom_folder_on_s3_exists_whatever_the_depth_of_its_files(s3_uri):
    with filesystem(s3_uri) as fs:
        fs.pipe(f"{s3_uri}/visits.csv", b"subject,mri\na,scans/a\nb,scans/b\n")
        fs.pipe(f"{s3_uri}/scans/a/series/1.dcm", b"x")
    assert read_cohort("c", f"{s3_uri}/visits.csv").left_out["subject"].tolist() == ["b"]


def test_adni_is_one_population_in_every_format_and_aibl_is_another(tmp_path):
    people = {
        format: set(
            read_cohort(format, str(LAYOUTS[format](tmp_path / format)), format).visits.person
        )
        for format in ("adni", "tadpole", "caps", "aibl")
    }
    assert people["adni"] & people["tadpole"] & people["caps"] == {"adni:9001"}
    assert people["aibl"] == {"aibl:9001", "aibl:9002"}


@pytest.mark.parametrize(
    ("subject", "person"),
    [
        ("002_S_0295", "adni:295"),
        ("sub-ADNI999S19003", "adni:19003"),
        ("sub-AIBL9001", "aibl:9001"),
        ("sub-OAS39001", "oasis3:39001"),
        ("sub-MIRIAD901", "miriad:901"),
        ("sub-9001", None),
    ],
)
def test_ids_that_name_their_study(subject, person):
    assert study_person(subject) == person


def test_linked_folders_are_followed_once(tmp_path):
    root = downloads.miriad(tmp_path / "download")
    expected = read_cohort("c", str(root), "miriad").visits
    (root / "miriad").rename(tmp_path / "elsewhere")
    (root / "miriad").symlink_to(tmp_path / "elsewhere")
    (root / "miriad/loop").symlink_to(root)
    pd.testing.assert_frame_equal(read_cohort("c", str(root), "miriad").visits, expected)
