import copy
import math
from collections import Counter

import numpy as np
import pytest
import torch

from cingulum.learning.views import MRI, PET, Part
from support import learning as tiny


def equation_7(objective, visits, features, views, step, queues):
    """Return the six terms, one pair at a time. `queues` lists (person, key), newest first."""
    settings, online = objective.schedule, views.part != Part.KEY
    z = {}
    for encoders, chosen in ((objective.network, online), (objective.momentum, ~online)):
        embedded = encoders.embed(features[chosen], views.modality[chosen])
        names = zip(views.part[chosen], views.modality[chosen], views.row[chosen], strict=True)
        z |= dict(zip(names, embedded, strict=True))
    anchors, keys, others = (
        {(m, row): value for (p, m, row), value in z.items() if p == part} for part in Part
    )
    keys = {scan: key.detach() for scan, key in keys.items()}
    at = visits.to_dict("records")
    fresh = [[(at[r]["person"], k) for (m, r), k in keys.items() if m == n] for n in (MRI, PET)]
    terms = {name: [] for name in tiny.WEIGHTS}
    for (modality, row), anchor in anchors.items():
        visit = at[row]
        for name, to in (("intra", modality), ("cross", 1 - modality)):
            if (to, row) in keys:
                negatives = [k for owner, k in fresh[to] + queues[to] if owner != visit["person"]]
                every = [torch.exp(anchor @ k / 0.2) for k in (keys[to, row], *negatives)]
                terms[name].append(-torch.log(every[0] / sum(every)))
        terms["byol"].append(((objective.predictor(anchor) - keys[modality, row]) ** 2).sum())
        for (its_modality, its_row), other in others.items():
            if (later := at[its_row])["person"] == visit["person"]:
                months = abs(later["days"] - visit["days"]) / 365.25 * 12
                weight = math.exp(-months / settings.gap_months) if settings.gap_months else 1
                if its_modality != modality:
                    terms["long_cross"].append(weight * ((anchor - other) ** 2).sum())
                elif modality == MRI or later["tracer"] == visit["tracer"]:
                    terms["long"].append(weight * ((anchor - other) ** 2).sum())
        told = ("CN", "MCI", "AD") if settings.site_knows_diagnosis else ()
        hint = torch.tensor([float(visit["diagnosis"] == name) for name in told])
        chances = objective.adversary(torch.cat([anchor, hint])).softmax(0)
        terms["site"].append(-chances["xy".index(visit["site"])].log())
    for modality in (MRI, PET):
        queues[modality] = (fresh[modality] + queues[modality])[: settings.queue]
    return {name: sum(parts) / len(parts) for name, parts in terms.items()}


@pytest.mark.parametrize(
    "changes", [{}, {"queue": 0, "gap_months": None, "site_knows_diagnosis": False}], ids=str
)
def test_the_objective_is_equation_7(changes):
    visits = tiny.study()
    objective, queues = (
        tiny.pretraining(visits, batch=9, **changes),
        [[], []],
    )
    for parameter in objective.momentum.parameters():
        parameter.add_(0.05 * torch.randn_like(parameter))
    slow = copy.deepcopy(objective)
    for step in range(4):  # The queue begins empty, fills, and overflows.
        views = objective.plan(step)
        features = torch.randn(len(views), objective.network.features, requires_grad=True)
        found = objective.loss(features, views, step)
        terms = equation_7(slow, visits, features, views, step, queues)
        total = sum(weight * terms[name] for name, weight in tiny.WEIGHTS.items())
        torch.testing.assert_close(found, terms | {"loss": total})

        ramp = 2 / (1 + math.exp(-10 * step / objective.schedule.steps)) - 1
        reversed_site = total - (1 + ramp) * tiny.WEIGHTS["site"] * terms["site"]
        expected = [
            *torch.autograd.grad(reversed_site, features, retain_graph=True),
            *torch.autograd.grad(total, [slow.adversary[0].weight, slow.predictor[0].weight]),
        ]
        inputs = [features, objective.adversary[0].weight, objective.predictor[0].weight]
        torch.testing.assert_close(list(torch.autograd.grad(found["loss"], inputs)), expected)


@pytest.mark.parametrize("queue", [0, 16])
def test_terms_with_nothing_to_act_on_are_zero(queue):
    visits = tiny.study(rich=()).assign(site="x", scanner="x")
    [step] = tiny.gradients_at(tiny.pretraining(visits, queue=queue), tiny.feed_of(visits), [3])
    assert [step.terms[name] for name in ("cross", "long", "long_cross", "site")] == [0] * 4
    assert step.terms["intra"] > 0
    assert all(np.isfinite(gradient).all() for gradient in step.gradients.values())
    assert not any(g.any() for name, g in step.gradients.items() if "backbones.pet" in name)


def test_the_plan_is_a_pure_function_of_seed_and_step():
    visits = tiny.study()
    first, second, other = (tiny.pretraining(visits, seed=seed) for seed in (1, 1, 2))
    forwards = [vars(first.plan(step)) for step in range(4)]
    np.testing.assert_equal([vars(second.plan(step)) for step in (3, 2, 1, 0)], forwards[::-1])
    assert len({plan["draws"][0, 0] for plan in (*forwards, vars(other.plan(0)))}) == 5


def test_an_example_is_one_training_person_with_two_views_and_another_day():
    visits = tiny.study()
    objective = tiny.pretraining(visits)
    for step in range(20):
        views = objective.plan(step)
        assert set(visits["split"][views.row]) == {"train"}
        assert len(np.unique(views.draws, axis=0)) == len(views)  # MRI and PET move independently.
        anchors, keys, others = (views[views.part == part] for part in Part)
        scans = [(r, m) for r in set(anchors.row) for m in (0, 1) if objective.present[r, m]]
        for part in (anchors, keys):
            assert Counter(zip(part.row, part.modality, strict=True)) == Counter(scans)
        first, second = (visits.loc[np.unique(part.row)] for part in (anchors, others))
        assert len(first) == first["person"].nunique() == 6
        several = visits.groupby("person")["days"].nunique()[first["person"]] > 1
        assert list(second["person"]) == list(several.index[several])
        pairs = first.merge(second, on="person")
        assert (pairs["days_x"] != pairs["days_y"]).all()


@pytest.mark.parametrize(
    "second", [{"days": 0}, {"days": 0.2}, {"days": np.nan}, {"days": 400, "cohort": "b"}], ids=str
)
def test_rescans_undated_visits_and_other_cohorts_are_no_follow_ups(second):
    visits = tiny.table([{"person": p} | visit for p in "abc" for visit in ({}, second)])
    objective = tiny.pretraining(visits)
    assert not any(Part.OTHER in objective.plan(step).part for step in range(10))


def test_other_visits_are_not_encoded_when_no_term_reads_them():
    objective = tiny.pretraining(tiny.study(), weights=tiny.WEIGHTS | {"long": 0, "long_cross": 0})
    assert Part.OTHER not in objective.plan(0).part


def test_the_momentum_copy_trails_the_network():
    objective = tiny.pretraining(tiny.study(), momentum=0.9)
    before = [parameter.clone() for parameter in objective.momentum.parameters()]
    for parameter in objective.network.parameters():
        parameter.data.add_(1)
    objective.after_step()
    torch.testing.assert_close(list(objective.momentum.parameters()), [p + 0.1 for p in before])
    assert not any(parameter.requires_grad for parameter in objective.momentum.parameters())
