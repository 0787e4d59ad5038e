import hashlib

from hypothesis import given
from hypothesis import strategies as st

from cingulum.records.keys import content_key
from cingulum.records.lineage import CohortRef, Lineage

WORDS = st.sampled_from("abc")
LINEAGES = st.builds(
    Lineage.of,
    st.sampled_from(["pretraining", "calibration", "scoring"]),
    st.lists(WORDS),
    st.lists(st.builds(CohortRef, name=WORDS, version=WORDS, licence=WORDS)),
)


@given(LINEAGES, LINEAGES)
def test_joining_loses_nobody_and_ignores_order(first, second):
    joined = first | second
    assert joined.key == (second | first).key == (joined | first).key
    assert set(joined.cohorts) == {*first.cohorts, *second.cohorts}
    for role in {*first.people, *second.people}:
        both = {*first.people.get(role, ()), *second.people.get(role, ())}
        assert joined.people[role] == tuple(sorted(both))
    assert Lineage.model_validate_json(joined.model_dump_json()) == joined


def test_one_cohort_under_several_licences_has_one_order_in_every_process():
    cohorts = [CohortRef(name="a", version="1", licence=licence) for licence in "abcdefgh"]
    assert list(Lineage.of("scoring", [], cohorts).cohorts) == cohorts


def test_the_key_follows_people_and_their_roles():
    uses = [("scoring", "a"), ("scoring", "ab"), ("calibration", "a")]
    assert len({Lineage.of(role, people, []).key for role, people in uses}) == 3


def test_content_keys_are_pinned_since_stored_results_are_found_by_them():
    expected = hashlib.sha256(b'["x",{"a":null,"b":[1,2.5]}]').hexdigest()[:20]
    assert content_key("x", {"b": (1, 2.5), "a": None}) == expected


def test_content_keys_tell_similar_parts_apart():
    parts = [("ab",), ("a", "b"), (["a", "b"],), (1,), ("1",), (True,), (None,), ()]
    assert len({content_key(*its) for its in parts}) == len(parts)
