"""Each method's own layers and losses, against slow and obvious versions."""

import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import softmax
from sklearn.linear_model import Ridge
from torch import nn
from torch.nn import functional as F

from cingulum.learning.baselines import anatcl, diamond, isbi, smoco
from cingulum.learning.baselines.layers import TransformerLayer
from cingulum.learning.baselines.network import Comparator
from cingulum.learning.baselines.settings import Method
from cingulum.learning.covariates import Covariate
from cingulum.learning.settings import Architecture, NetworkSettings
from cingulum.learning.targets import Target
from support import learning as tiny

SEEDS = st.integers(0, 10_000)
DIAGNOSIS = Target(name="dx", kind="classification", columns=("diagnosis",), classes=("CN", "AD"))


def random(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def cosine(a, b):
    return float(a @ b / a.norm() / b.norm())


def test_cross_attention_equals_torchs_own():
    layer, tokens, context = (
        TransformerLayer(8, 4, 12).double(),
        random(0, 3, 5, 8),
        random(1, 3, 7, 8),
    )
    theirs = nn.MultiheadAttention(8, 4, bias=False, batch_first=True).double()
    theirs.in_proj_weight.data = torch.cat(
        [layer.query.weight, layer.key.weight, layer.value.weight]
    )
    theirs.out_proj = layer.out
    attended = tokens + theirs(layer.norm(tokens), context, context)[0]
    torch.testing.assert_close(layer(tokens, context), attended + layer.feed_forward(attended))


def test_weak_attention_is_dropped_and_the_rest_is_not_scaled_up():
    layer, tokens = (
        TransformerLayer(4, 1, 4, floor=0.1).double().requires_grad_(False),
        random(0, 9, 4),
    )
    normed, attended, dropped = layer.norm(tokens), [], 0
    for query in layer.query(normed):
        weights = softmax([float(query @ key) / 2 for key in layer.key(normed)])
        attended.append(
            sum(w * v for w, v in zip(weights, layer.value(normed), strict=True) if w > 0.1)
        )
        dropped += (weights <= 0.1).sum()
    expected = tokens + layer.out(torch.stack(attended))
    assert dropped > 9
    torch.testing.assert_close(layer(tokens[None])[0], expected + layer.feed_forward(expected))


def test_isbi_pet_attends_to_the_mri_as_already_updated():
    fusion, features = isbi.Fusion(8, layers=2).double().eval(), random(0, 3, 2, 8 * 5)
    mri, pet = (features[:, m].view(3, 8, 5).transpose(1, 2) for m in range(2))
    for one, other in zip(fusion.mri_blocks, fusion.pet_blocks, strict=True):
        mri = mri + one.norm(one.layer(mri, pet))
        pet = pet + other.norm(other.layer(pet, mri))
    pooled = torch.cat([mri.mean(1), pet.mean(1), mri.max(1).values, pet.max(1).values], dim=1)
    torch.testing.assert_close(fusion(features), fusion.hidden(pooled))


def test_isbi_adversary_learns_the_modality_while_the_cnns_unlearn_it_twice_as_fast():
    fusion, modalities = isbi.Fusion(8, layers=1).double(), torch.tensor([0, 1] * 3)
    features, weight = random(0, 6, 8 * 5).requires_grad_(), fusion.discriminator[0].weight
    logits = fusion.discriminator(features.view(6, 8, 5).mean(dim=2))
    plain = sum(F.cross_entropy(logits[m::2], modalities[m::2]) for m in range(2)) / 2
    ours = fusion.adversary_loss(features, modalities)
    to_features, to_weight = torch.autograd.grad(plain, (features, weight))
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(
        torch.autograd.grad(ours, (features, weight)), (-2 * to_features, to_weight)
    )


def test_diamond_cuts_a_padded_volume_into_blocks_and_those_into_patches():
    volume = random(0, 60, 32, 35)
    padded = torch.from_numpy(np.pad(volume, ((2, 2), (0, 0), (14, 15))))
    corners = itertools.product((0, 32), (0,), (0, 32)), *[range(0, 32, 8)] * 3
    expected = [
        padded[x + i :, y + j :, z + k :][:8, :8, :8].flatten()
        for (x, y, z), i, j, k in itertools.product(*corners)
    ]
    assert torch.equal(diamond.patches(volume[None]), torch.stack(expected).view(1, 4, 64, 512))


def test_diamond_reads_each_block_apart_and_only_bi_attention_sees_the_other_scan():
    branches, pair = diamond.Branches(2, 3, narrow=True).double(), random(0, 1, 2, 64, 32, 32)
    changed = pair.clone()
    changed[0, 1, 32:] += 1  # the other scan's second block
    assert (branches(pair) != branches(changed))[0].tolist() == [False] * 9 + [True] * 3


@given(SEEDS, st.integers(2, 12), st.sampled_from([0.01, 1, 30]))
def test_regbn_is_the_ridge_whose_weights_have_norm_one(seed, people, size):
    g, f = random(seed, people, 6), size * random(seed + 1, people, 6)

    def ridge(log_penalty):
        return Ridge(math.exp(log_penalty), fit_intercept=False, solver="svd").fit(g, f).coef_.T

    binds = np.linalg.norm(ridge(-20)) > 1
    root = brentq(lambda x: np.linalg.norm(ridge(x)) - 1, -20, 20) if binds else -20
    np.testing.assert_allclose(diamond.unit_ridge(g, f), ridge(root), atol=1e-7)


def test_regbn_predicts_with_its_stored_running_mean():
    layer, fits = diamond.RegBN(6).double(), []
    for seed in range(52):
        f, g = (F.layer_norm(random(seed + n, 8, 6), [6], eps=0) for n in (0, 100))
        fits.append(diamond.unit_ridge(g, f))
        trained, _ = layer(f, g)
    expected = torch.stack(fits[:50]).mean(dim=0).lerp(fits[50], 0.02).lerp(fits[51], 0.02)
    reloaded = diamond.RegBN(6).double().eval()
    reloaded.load_state_dict(layer.state_dict())
    for found, weights in ((trained, fits[-1]), (reloaded(f, g)[0], expected)):
        torch.testing.assert_close(found, F.layer_norm(f - g @ weights, [6]), atol=1e-4, rtol=0)


@given(SEEDS, st.integers(2, 6))
def test_anatcl_loss_equals_a_loop_over_both_views(seed, people):
    z, weights = F.normalize(random(seed, people, 4)), random(seed + 1, people, people).abs()
    weights[0], weights[:, 0] = math.nan, math.nan  # someone of unknown age
    views, losses = [person for person in range(people) for _ in range(2)], []
    for at, i in enumerate(views):
        others = views[:at] + views[at + 1 :]
        logs = np.log(softmax([float(z[i] @ z[j]) / 0.1 for j in others]))
        if i:
            losses.append(-np.average(logs, weights=[weights[i, j] if j else 0 for j in others]))
    assert anatcl.weighted_contrast(z, weights) == pytest.approx(np.mean(losses) * 0.1 / 0.07)


def test_anatcl_likeness_is_a_mean_of_cosines():
    one, two = measures = random(0, 2, 3, 7).abs()
    local = np.mean([cosine(one[:, region], two[:, region]) for region in range(7)])
    across = np.mean([cosine(one[measure], two[measure]) for measure in range(3)])
    assert anatcl.likeness(measures, local=True)[0, 1] == pytest.approx(local)
    assert anatcl.likeness(measures, local=False)[0, 1] == pytest.approx(across)


def test_regional_measures_are_weighted_by_grey_matter():
    volume, grey = random(0, 8, 8, 8), 1 + random(1, 8, 8, 8).abs()
    volume[2], grey[:2] = 0, 0
    expected = []
    for corner in itertools.product((2, 4, 6), range(0, 8, 2), range(0, 8, 2)):
        x, w = (a[tuple(slice(c, c + 2) for c in corner)].numpy() for a in (volume, grey))
        mean = np.average(x, weights=w)
        spread = np.average((x - mean) ** 2, weights=w) ** 0.5
        expected.append([mean, spread, np.average((x != 0) & (x > -1), weights=w)])
    np.testing.assert_allclose(anatcl.regional_measures(volume[None], grey)[0].T, expected)


@given(SEEDS, *[st.lists(st.integers(-1, 1), min_size=1, max_size=6)] * 2)
def test_smoco_loss_equals_a_loop(seed, labels, theirs):
    sizes = len(labels), len(labels), len(theirs)
    queries, keys, queued = (F.normalize(random(seed + n, s, 4)) for n, s in enumerate(sizes))
    instance, classes = [], []
    for query, key, label in zip(queries, keys, labels, strict=True):
        own, *rest = -np.log(softmax([float(query @ k) / 0.2 for k in (key, *queued)]))
        instance.append(own)
        if alike := [x for x, its in zip(rest, theirs, strict=True) if its == label != -1]:
            classes.append(np.mean(alike))
    terms = smoco.semi_supervised_contrast(
        queries, keys, torch.tensor(labels), queued, torch.tensor(theirs)
    )
    assert terms["instance"] == pytest.approx(np.mean(instance))
    assert terms["class"] == pytest.approx(np.mean(classes or [0]))


def test_smoco_labels_are_conversion_by_36_months_of_training_people_alone():
    cases = [(1, 12, 1), (1, 36, 1), (1, 40, 0), (0, 36, 0), (0, 20, -1), (None, 50, -1)]
    rows = [
        {"person": "p", "event": e, "months_to_event": m, "diagnosis": "AD"} for e, m, _ in cases
    ]
    visits = tiny.table([*rows, rows[0] | {"split": "validation"}])
    survival = Target(name="s", kind="cox", columns=("months_to_event", "event"))
    assert smoco.training_labels(visits, [DIAGNOSIS, survival]).tolist() == [
        *(c[2] for c in cases),
        -1,
    ]
    assert smoco.training_labels(visits, [DIAGNOSIS]).tolist() == [1] * 6 + [-1]


@pytest.mark.parametrize(
    ("name", "shape", "features", "width"),
    [
        ("isbi23", (80, 96, 80), 128 * 5 * 6 * 5, 64),
        ("anatcl", (107, 128, 107), 512, 512),
        ("diamond", (107, 128, 107), 2 * 128, 128),
        ("smoco", (54, 64, 54), 2048, 2048),
        ("radiology23", (160, 192, 160), 128 * 5 * 6 * 5, 100),
    ],
)
def test_default_sizes_at_1_mm_are_the_originals(name, shape, features, width):
    method, modality = Method(name=name), Method(name=name).needs[0]
    architecture = Architecture(
        network=NetworkSettings(), shape=(160, 192, 160), modalities=method.needs
    )
    with torch.device("meta"):
        network = Comparator(method, architecture, 1, [DIAGNOSIS], []).eval()
        volumes = torch.zeros(3, *[2] * (name == "diamond"), *architecture.shape)
        assert network.encoders.shape == shape
        assert network.encoders(modality, volumes).shape == (3, features)
        assert network.trunk(torch.zeros(3, 2, features)).shape == (3, width)


def test_a_withheld_covariate_cannot_move_its_head_even_after_reloading():
    amyloid = DIAGNOSIS.model_copy(update={"name": "amyloid"})
    covariates = Covariate(column="sex", levels=("f", "m")), Covariate(column="mmse")
    parts = (
        Method(name="radiology23", narrow=True),
        tiny.architecture(("mri",)),
        16,
        [DIAGNOSIS, amyloid],
        covariates,
    )
    network = Comparator(*parts).eval()
    network.load_state_dict(Comparator(*parts, {"dx": ["mmse"]}).state_dict())
    features = torch.zeros(1, 2, network.encoders.features)
    low, high = (network(features, None, torch.tensor([[1, 0, mmse]])) for mmse in (-2.0, 2.0))
    assert [torch.equal(a, b) for a, b in zip(low, high, strict=True)] == [True, False]
