from typing import get_args

import pandas as pd
import pytest

from cingulum.records.errors import Refusal
from cingulum.records.lineage import Lineage, Role
from cingulum.registry.leakage import refuse_duplicates, refuse_leakage
from cingulum.registry.settings import SplitSettings
from cingulum.registry.splits import make_split
from cingulum.workflows.leakage import refuse_seen_scans
from cingulum.workflows.scan_index import COLUMNS, update_index
from support.registry import ADNI_IDS


@pytest.mark.parametrize("role", [role for role in get_args(Role) if role != "scoring"])
def test_a_test_person_in_any_fitted_stage_is_refused(role):
    lineage = Lineage.of(role, ["a:1", "a:2"], []) | Lineage.of("scoring", ["a:3"], [])
    refuse_leakage(lineage, ["a:3", "b:1"])
    with pytest.raises(Refusal, match=rf"1 in {role} \(a:2\)"):
        refuse_leakage(lineage, iter(["a:2", "a:3"]))


def test_the_same_image_is_refused_under_two_ids_but_not_under_one():
    columns = ["cohort", "subject", "person", "mri_digest", "pet_digest"]
    rows = [
        ("adni", "1", "adni:1", "m1", "p1"),
        ("tadpole", "1", "adni:1", "m1", None),
        ("aibl", "1", "aibl:1", "m2", None),
        ("aibl", "2", "aibl:2", None, "p1"),
    ]
    visits = pd.DataFrame(rows, columns=columns, dtype="string")
    refuse_duplicates(visits[:3])
    with pytest.raises(Refusal, match=r"\(PET of 1 of adni = 2 of aibl\)"):
        refuse_duplicates(visits)


def test_a_study_s_people_are_split_once_across_cohorts(desk):
    desk.add("adni", "open", ADNI_IDS)
    desk.add("tadpole", "open", [subject[-4:] for subject in ADNI_IDS])
    desk.add("aibl", "open", [subject[-4:] for subject in ADNI_IDS])
    visits = pd.concat(cohort.visits for cohort in desk.admit("adni", "tadpole", "aibl").cohorts)
    split = make_split(desk.workspace, visits, SplitSettings())
    assert (len(split.train), len(split.validation), len(split.test)) == (13, 3, 4)


def test_a_checkpoint_s_images_are_recognised_under_another_cohort_name(desk):
    desk.add("first", "open")
    desk.run("cohort", "add", "again", desk.folder / "first.csv", "--licence", "open")
    desk.add("copied", "open")
    _, lineage = desk.result("first", role="pretraining", people=["first:000"])
    with pytest.raises(Refusal, match="MRI of 000 of first = 000 of again"):
        refuse_duplicates(pd.concat(c.visits for c in desk.admit("first", "again").cohorts))
    again, copied = (cohort.visits for cohort in desk.admit("again", "copied").cohorts)

    refuse_seen_scans(desk.workspace, lineage, again[1:])
    with pytest.raises(Refusal, match="again:000 as first:000"):
        refuse_seen_scans(desk.workspace, lineage, again)

    row = dict.fromkeys(COLUMNS, "") | {"cohort": "first", "person": "first:000", "digest": "d4"}
    update_index(desk.workspace, lineage.cohorts, pd.DataFrame([row]))
    copied["mri_digest"] = [f"d{i}" for i in range(10)]
    with pytest.raises(Refusal, match=r"\(copied:004 as first:000\)"):
        refuse_seen_scans(desk.workspace, lineage, copied)
