import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.records.documents import parse
from cingulum.records.errors import InputError
from cingulum.registry.settings import SplitSettings
from cingulum.registry.splits import make_split
from cingulum.store.workspace import Workspace

PEOPLE = st.lists(
    st.tuples(st.sampled_from(["CN", "MCI", "AD", None]), st.integers(0, 40)),
    min_size=10,
    max_size=150,
)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace.open(tmp_path_factory.mktemp("splits"))


def table(people):
    rows = [(f"p:{i}", str(site), dx, "t1.nii", None) for i, (dx, site) in enumerate(people)]
    columns = ["person", "site", "diagnosis", "mri", "pet"]
    return pd.DataFrame(rows, columns=columns, dtype="string").assign(days=0.0)


def balanced(size):
    return table([(("CN", "AD")[i % 2], i % 3) for i in range(size)])


@given(PEOPLE, st.integers(0, 99))
def test_sizes_are_exact_and_every_stratum_gives_its_share(workspace, people, seed):
    visits = table(people).fillna({"diagnosis": ""})
    split = make_split(workspace, table(people), SplitSettings(seed=seed))
    assert sorted(split.train + split.validation + split.test) == sorted(visits["person"])
    assert len(split.test) == round(0.2 * len(people))
    assert len(split.validation) == round(0.15 * len(people))
    for strata in (["diagnosis"], ["diagnosis", "site"]):
        for _, group in visits.groupby(strata):
            for part, slack in ((split.test, 1), (split.validation, 1.5)):
                due = len(group) * len(part) / len(people)
                assert abs(group["person"].isin(part).sum() - due) < slack


@given(PEOPLE, st.integers(2, 6))
def test_folds_test_everyone_once(workspace, people, folds):
    visits = table(people)
    splits = [
        make_split(workspace, visits, SplitSettings(folds=folds, fold=k)) for k in range(folds)
    ]
    assert sorted(person for s in splits for person in s.test) == sorted(visits["person"])
    for split in splits:
        assert sorted(split.train + split.validation + split.test) == sorted(visits["person"])
    for _, group in visits.groupby("diagnosis"):
        counts = [group["person"].isin(split.test).sum() for split in splits]
        assert max(counts) - min(counts) <= 1


def test_twenty_people_leave_both_classes_in_every_part(workspace):
    visits = balanced(20).set_index("person", drop=False).rename_axis(None)
    for seed in range(20):
        split = make_split(workspace, visits, SplitSettings(seed=seed))
        for part, size in ((split.train, 13), (split.validation, 3), (split.test, 4)):
            assert len(part) == size
            assert set(visits.loc[list(part), "diagnosis"]) == {"CN", "AD"}


def test_a_person_alone_in_a_stratum_has_the_usual_chance(workspace):
    visits = table([("AD", 0)] + [("CN", site) for site in range(9)])
    tests = [make_split(workspace, visits, SplitSettings(seed=seed)).test for seed in range(200)]
    assert 23 <= sum("p:0" in test for test in tests) <= 57  # binomial(200, 0.2), within 3 SD


def test_only_the_seed_and_the_imaged_people_matter(workspace):
    visits = balanced(60)
    split = make_split(workspace, visits, SplitSettings())
    later = visits.assign(days=400.0, diagnosis="MCI", site="elsewhere")
    clinical = table([("AD", 9)] * 80).assign(mri=lambda t: t["pet"], days=-1.0)
    changed = pd.concat([visits, later, clinical, visits]).sample(frac=1, random_state=0)
    assert make_split(workspace, changed.assign(age=80, event=1), SplitSettings()) == split
    assert make_split(workspace, visits, SplitSettings(seed=1)).key != split.key
    stored = workspace.read_json(f"splits/{split.key}.json")
    assert (stored["test"], stored["settings"]["seed"]) == (list(split.test), 0)


@pytest.mark.parametrize(("size", "settings"), [(0, {}), (2, {}), (4, {"folds": 5})])
def test_too_few_people_are_refused(workspace, size, settings):
    with pytest.raises(InputError, match=f"{size} people have an image, too few"):
        make_split(workspace, balanced(size), SplitSettings(**settings))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"folds": 5, "fold": 5}, "counts from 0"),
        ({"fold": 1}, "needs `folds`"),
        ({"folds": 5, "test": 0.3}, "not both"),
        ({"test": 0.9}, "nobody to train on"),
    ],
)
def test_contradictory_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        parse(SplitSettings, settings, "job")


def test_no_two_folds_share_their_training_or_validation_people(workspace):
    settings = (SplitSettings(folds=5, fold=k, validation=0.2) for k in range(5))
    splits = [make_split(workspace, balanced(120), its) for its in settings]
    assert len({part for s in splits for part in (s.train, s.validation, s.test)}) == 15
