import pytest

from cingulum.registry.licences import read_licence, shipped_licences

OWN = """\
ID: 007
Title: Clinic agreement
duo: [hmb, "DUO:0000046"]
needs grant: No
permissions:
  commercial: no
  redistribution: Unknown
  storage: Local
  compute: [Local]
"""


def test_each_shipped_licence_reads_back_from_what_show_prints(desk):
    six = {"adni", "aibl", "biofinder", "miriad", "oasis3", "tadpole"}
    assert set(shipped_licences()) == six | {"open"}
    for name, licence in shipped_licences().items():
        text = desk.run("licence", "show", name).stdout
        assert "signed agreement overrides" in text
        assert read_licence(str(desk.write("copy.yaml", text))) == licence
        assert bool(licence.acknowledgement) == licence.needs_grant == (name in six)


def test_an_own_licence_is_enforced_and_can_be_amended(desk):
    desk.run("licence", "add", desk.write("own.yaml", OWN))
    desk.add("trial", "007")
    terms = desk.admit("trial").terms
    assert (terms.duo, terms.share_participant_level) == (["HMB", "NCU"], False)
    assert "forbids commercial" in desk.fails(
        "cohort", "export", "trial", "--purpose", "commercial"
    )
    desk.run("licence", "add", desk.write("own.yaml", OWN.replace("[Local]", "unknown")))
    assert "compute on local (allowed: nowhere yet)" in desk.fails("cohort", "export", "trial")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("007", "ADNI", "id adni is taken"),
        ("007", "my licence", "letters, digits"),
        ("commercial: no", "commercial: yes", "NCU (non-commercial use) contradicts"),
        ("hmb", "US", "US (approved users) contradicts"),
        ("hmb", "XYZ", "not a DUO code"),
        ("storage: Local", "storage: bucket", "'bucket' is no place"),
        ("storage: Local", "storage: s3://key:secret@bucket", "must not hold credentials"),
        ("redistribution", "redistibution", "Did you mean redistribution?"),
    ],
)
def test_a_faulty_licence_file_is_refused(desk, old, new, message):
    said = desk.fails("licence", "add", desk.write("own.yaml", OWN.replace(old, new)))
    assert message in said and "secret" not in said


@pytest.mark.parametrize(
    ("licence", "options", "message"),
    [
        ("adni", ("--expires", "2001-01-01"), "has passed"),
        ("adni", ("--expires", "01/02/2999"), "Write dates as"),
        ("adni", ("--agreement", "absent.pdf"), "There is no file"),
        ("adni", ("--purpose", "reserch"), "Did you mean research?"),
        ("adni", ("--purpose", "commercial"), "add --commercial"),
        ("adni", ("--user", "ana,ben"), "one at a time"),
        ("biofinder", (), "--ethics"),
        ("biofinder", ("--ethics", "2030/1"), "--storage"),
        ("biofinder", ("--ethics", "1", "--storage", "local", "--compute", "any"), "--compute"),
    ],
)
def test_a_faulty_grant_is_refused(desk, licence, options, message):
    assert message in desk.fails(*desk.grant_words(licence, *options))
    assert desk.json("licence", "list")["grants"] == []


def test_tadpole_is_used_under_an_adni_grant(desk):
    desk.add("trial", "tadpole")
    assert "licence adni needs a grant" in desk.fails("cohort", "export", "trial")
    assert desk.grant("tadpole").startswith("adni-")
    terms = desk.admit("trial").terms
    assert (terms.licences, terms.share_participant_level) == (["adni", "tadpole"], False)
