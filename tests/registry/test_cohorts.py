import csv
import io

import pytest

from support.registry import ADNI_IDS, PLAIN_IDS


def subjects(result):
    return [row["subject"] for row in csv.DictReader(io.StringIO(result.stdout))]


def test_a_cohort_is_added_counted_and_exported(desk):
    assert "10 people, 10 visits, 10 MRI and 0 PET" in desk.add("Trial", "OPEN").stdout
    shown = desk.json("cohort", "show", "trial")
    assert [(row["diagnosis"], row["people"]) for row in shown["by_diagnosis"]] == [
        ("AD", 4),
        ("CN", 6),
    ]
    assert [(row["site"], row["mri"]) for row in shown["by_site"]] == [("x", 5), ("y", 5)]
    assert subjects(desk.run("cohort", "export", "trial")) == PLAIN_IDS
    assert desk.run("cohort", "list").stdout.split()[-6:] == [
        "table",
        "open",
        "10",
        "10",
        "10",
        "0",
    ]


def test_adding_again_makes_a_version_only_if_something_changed(desk):
    def newest():
        return desk.json("cohort", "list")[0]["ref"]["version"]

    desk.add("trial", "open")
    first = newest()
    desk.add("trial", "open")
    assert newest() == first
    desk.add("trial", "open", PLAIN_IDS[:3])
    assert newest() != first
    assert subjects(desk.run("cohort", "export", "trial")) == PLAIN_IDS[:3]
    assert subjects(desk.run("cohort", "export", "trial", "--version", first)) == PLAIN_IDS
    desk.add("trial", "open")
    assert newest() == first


def test_what_was_left_out_is_shown_only_to_those_permitted(desk):
    table = desk.table("trial", ADNI_IDS)
    (desk.folder / f"trial-{ADNI_IDS[3]}.nii").unlink()
    desk.run("cohort", "add", "trial", table)
    withheld = desk.run("cohort", "show", "trial").stdout
    assert "Left out: 1" in withheld and "needs a grant" in withheld and "999_S" not in withheld
    desk.grant("adni")
    shown = desk.run("cohort", "show", "trial", "--project", "memory").stdout
    assert ADNI_IDS[3] in shown and "does not exist" in shown


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("../up", (), "letters, digits"),
        ("trial", ("--licence", "adny"), "Did you mean adni?"),
        ("trial", ("--format", "oasis"), "Did you mean oasis3?"),
    ],
)
def test_a_mistaken_add_registers_nothing(desk, name, options, message):
    assert message in desk.fails("cohort", "add", name, desk.table("trial"), *options)
    assert desk.workspace.files() == []


def test_unknown_names_and_versions_are_refused(desk):
    desk.add("trial", "open")
    assert "Did you mean trial?" in desk.fails("cohort", "show", "trail")
    assert "has no version 007" in desk.fails("cohort", "export", "trial", "--version", "007")


def test_letter_case_makes_no_other_person_in_a_later_version_or_cohort(desk):
    def people(name, subjects):
        mapping = desk.write("mapping.yaml", f"people: {'Lab' if name == 'other' else 'lab'}")
        table = desk.table(name, subjects)
        desk.run("cohort", "add", name, table, "--licence", "open", "--mapping", mapping)
        return set(desk.admit(name).cohorts[0].visits["person"])

    assert people("trial", ["P1", "P2", "p3"]) == {"lab:P1", "lab:P2", "lab:p3"}
    desk.run("cohort", "withdraw", "trial", "P2", "--purge")
    assert people("trial", ["p1", "p2", "P3"]) == {"lab:P1", "lab:p3"}
    assert people("other", ["p1", "p2"]) == {"lab:P1"}


def test_a_study_s_licence_without_its_ids_is_remarked_on(desk):
    assert "`people: adni`" in desk.add("extract", "adni").stderr
    assert "`people:" not in desk.add("adni", "adni").stderr
