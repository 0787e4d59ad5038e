import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.distributed.capacity import Capacity, Nodes, selects
from cingulum.distributed.settings import Resources
from cingulum.records.documents import parse
from cingulum.records.errors import InputError, Refusal

EU, US = {"cingulum/compute": "eu"}, {"cingulum/compute": "us"}
SPOT = {"ray.io/market-type": "spot"}
HEAD = Nodes("head", {"node:__internal_head__": 1, "memory": 1e9})


def autoscaling(most=10, **kinds):
    types = {
        name: {"resources": {"memory": 1e9} | resources, "labels": labels, "max_workers": count}
        for name, (resources, labels, count) in kinds.items()
    }
    return Capacity.of([HEAD], {"max_workers": most, "available_node_types": types})


def test_a_gpu_that_the_autoscaler_can_start_is_waited_for_and_used_by_default():
    cluster = autoscaling(cpu=({"CPU": 8}, EU, 2), gpu=({"CPU": 8, "GPU": 4}, US, 2))
    fitted = cluster.fit(Resources(address="auto"))
    assert (fitted.gpu, fitted.workers) == (True, 1)
    assert cluster.fit(Resources(labels=EU)).gpu is False
    assert cluster.fit(Resources(workers=8)).workers == 8
    assert cluster.fit(Resources(workers=64, min_workers=8)).workers == 64


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ({"workers": 9}, "needs 9 GPU worker.*autoscaler.*room for 8"),
        ({"workers": 64, "min_workers": 9}, "9 to 64 GPU.*room for 8"),
        ({"workers": 5, "cpus_per_worker": 3}, "room for 4"),
        ({"cpus_per_worker": 9}, "room for 0"),
        ({"gpu": True, "labels": EU}, "compute=eu.*room for 0"),
        ({"labels": {"zone": "a"}}, "can start none. Change `resources.labels`"),
    ],
)
def test_a_job_that_would_wait_for_ever_is_refused(wanted, message):
    cluster = autoscaling(cpu=({"CPU": 8}, EU, 2), gpu=({"CPU": 8, "GPU": 4}, US, 2))
    with pytest.raises(InputError, match=message):
        cluster.fit(Resources(**wanted))


def test_a_place_that_no_node_has_is_a_refusal():
    with pytest.raises(Refusal, match=r"nodes have cingulum/compute=us.*stays at eu"):
        autoscaling(gpu=({"CPU": 8}, US, 2), none=({"CPU": 8}, EU, 0)).fit(Resources(labels=EU))


def test_a_type_of_node_that_preprocessing_could_never_start_is_named():
    with pytest.raises(InputError, match=r"type plain.*`memory`"):
        autoscaling(plain=({"CPU": 8, "memory": 0}, {}, 2)).fit(Resources())


def test_started_nodes_are_not_counted_twice():
    kind = Nodes("gpu", {"CPU": 4, "GPU": 1}, count=3)
    assert Capacity([HEAD, kind, kind], [kind], 3).room(Resources(gpu=True)) == 3
    assert Capacity.of([HEAD, kind, kind], {}).room(Resources(gpu=True)) == 2


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3), st.integers(0, 3)), max_size=3),
    st.integers(0, 5),
    st.integers(1, 4),
)
def test_room_is_that_of_the_best_choice_of_nodes(kinds, most, cpus):
    def packed(cpu, gpu):
        return max(n for n in range(gpu + 1) if n * cpus <= cpu)

    best = max(
        sum(n * packed(cpu, gpu) for n, (cpu, gpu, _) in zip(counts, kinds, strict=True))
        for counts in itertools.product(*(range(count + 1) for _, _, count in kinds))
        if sum(counts) <= most
    )
    named = {f"k{i}": ({"CPU": c, "GPU": g}, {}, n) for i, (c, g, n) in enumerate(kinds)}
    assert autoscaling(most, **named).room(Resources(gpu=True, cpus_per_worker=cpus)) == best


def test_the_driver_goes_to_the_longest_lived_node_that_is_allowed():
    steady, spot = ({"CPU": 1}, EU, 1), ({"CPU": 1}, EU | SPOT, 1)
    assert autoscaling(a=steady).for_driver({}) == {}
    assert Capacity([Nodes("head", HEAD.resources, EU)]).for_driver(EU) == {}
    assert autoscaling(a=steady, b=spot).for_driver(EU) == EU | {"ray.io/market-type": "!spot"}
    assert autoscaling(b=spot).for_driver(EU) == EU
    assert autoscaling(a=steady, b=spot).for_driver(SPOT) == SPOT


@pytest.mark.parametrize(
    ("condition", "met_by"),
    [
        ("a", ["a"]),
        ("!a", ["b", "ab", None]),
        ("in(a, b)", ["a", "b"]),
        ("!in(a,b)", ["ab", None]),
    ],
)
def test_selectors_mean_what_they_do_in_ray(condition, met_by):
    nodes = {value: {"zone": value} if value else {} for value in ("a", "b", "ab", None)}
    selector = Resources(labels={"zone": condition}).labels
    assert [value for value in nodes if selects(selector, nodes[value])] == met_by


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels": {"zone": "a b"}}, "no label selector"),
        ({"labels": {"a/b/c": "a"}}, "no label selector"),
        ({"min_workers": 2}, "needs `workers`"),
        ({"address": "ana:hunter2@head:6379"}, "must not hold credentials"),
    ],
)
def test_unusable_resources_are_refused(settings, message):
    with pytest.raises(InputError, match=message) as caught:
        parse(Resources, settings, "job")
    assert "hunter2" not in str(caught.value)
