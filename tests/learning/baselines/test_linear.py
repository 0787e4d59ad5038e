import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from cingulum.inference.fitting import head_outputs
from cingulum.learning.baselines.inputs import as_read_by
from cingulum.learning.baselines.linear import PENALTIES, fit_linear, solve
from cingulum.learning.baselines.solving import solve_heads
from cingulum.learning.baselines.voxels import gram
from cingulum.learning.covariates import encode_covariates
from cingulum.learning.targets import Target
from cingulum.learning.tasks import Task
from cingulum.learning.views import Views, scans_present
from cingulum.records.visits import MODALITIES
from support import baselines as planted
from support import learning as tiny

VISITS = planted.planted_visits()
TRAINING = (VISITS["split"] == "train").to_numpy(dtype=bool)
CLASSES = Target(name="t", kind="classification", columns=("t",), classes=("a", "b", "c"))
few = settings(max_examples=6)(given(st.integers(0, 1000), st.sampled_from([1e-4, 0.01, 1])))


def sample(seed, people=90):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(people, 4)) * (0.3, 1, 2, 5) + 3
    return x, x[:, 1] + generator.normal(size=people), generator


def logistic(x, labels, penalty):
    return LogisticRegression(
        C=1 / (penalty * len(x)), class_weight="balanced", tol=1e-10, solver="newton-cg"
    ).fit(x, labels)


@few
def test_classes_equal_scikit_learn(seed, penalty):
    x, y, _ = sample(seed)
    labels = np.digitize(y, (2, 4))
    ours = solve(CLASSES, x, labels[:, None].astype(float), penalty)
    np.testing.assert_allclose(
        softmax(ours(x), axis=1), logistic(x, labels, penalty).predict_proba(x), atol=1e-4
    )


@few
def test_a_quantity_equals_scikit_learn(seed, penalty):
    x, y, _ = sample(seed)
    target = Target(name="t", kind="regression", columns=("t",), mean=2, scale=3)
    theirs = Ridge(penalty * len(x) / 2).fit(x, y).predict(x)
    np.testing.assert_allclose(
        2 + 3 * solve(target, x, y[:, None], penalty)(x)[:, 0], theirs, atol=1e-4
    )


@few
def test_survival_with_ties_equals_scikit_survival(seed, penalty):
    x, y, generator = sample(seed)
    months, event = np.ceil(np.exp(y / 2)), generator.random(len(x)) < 0.6
    target = Target(name="t", kind="cox", columns=("months", "event"))
    theirs = CoxPHSurvivalAnalysis(penalty * event.sum()).fit(x, Surv.from_arrays(event, months))
    ours = solve(target, x, np.column_stack([months, event]), penalty)
    np.testing.assert_allclose(ours.weight[0], theirs.coef_, atol=1e-4)


def test_validation_people_choose_the_penalty_and_reach_no_weight():
    x, y, generator = sample(0)
    x = np.hstack([x, generator.normal(size=(90, 12))])
    labels, training = np.digitize(y, (2, 4)), np.arange(90) < 50
    held = labels[~training]
    fits = [logistic(x[training], labels[training], penalty) for penalty in PENALTIES[:10]]
    shares = 1 / np.bincount(held)[held]
    best = np.argmin(
        [log_loss(held, f.predict_proba(x[~training]), sample_weight=shares) for f in fits]
    )
    ours, note = fit_linear(CLASSES, x, labels[:, None].astype(float), training)
    assert 0 < best < 9 and ours.penalty == PENALTIES[best] and "40 validation people" in note
    np.testing.assert_allclose(ours.weight, fits[best].coef_, atol=1e-4)
    assert (
        "is fixed at"
        in fit_linear(CLASSES, x, labels[:, None].astype(float), np.arange(90) < 89)[1]
    )


def scans_of(modality, mean):
    """Every visit's centred voxels, and zeros where it has no such scan."""
    names, mean = VISITS[f"{modality}_volume"], mean.numpy()
    scans = [(planted.volume(n) - mean) if isinstance(n, str) else 0 * mean for n in names]
    return np.array(scans, dtype=float)[:, mean != 0]


@pytest.mark.parametrize("scans_in_a_block", [5, 16, 23, 1000])
def test_the_gram_matrix_does_not_depend_on_the_block(scans_in_a_block):
    mean = torch.from_numpy(planted.volume("mri/0")).float()
    views = Views.of(np.arange(len(VISITS)), scans_present(VISITS) & [True, False])
    budget, x = scans_in_a_block * 4 * int(mean.count_nonzero()), scans_of("mri", mean)
    found = gram(planted.feed_for("voxels", VISITS), views, mean, budget)
    np.testing.assert_allclose(found, x @ x.T, rtol=1e-4, atol=1e-2)


def solved(name, tasks):
    network, covariates = planted.network_of(name, VISITS, tasks), tiny.covariates_of(VISITS)
    feed, seen = planted.feed_for(name, VISITS), as_read_by(network.method, VISITS)
    solve_heads(network, feed, seen, covariates)
    features = network.features_at(feed, seen, np.arange(len(VISITS)))
    return network, features, head_outputs(network, covariates, features, VISITS)


def fitted_directly(target, *scans):
    known = encode_covariates(tiny.covariates_of(VISITS), VISITS)
    x = np.hstack([*scans, known]).astype(float)
    return fit_linear(target, x, target.values(VISITS), TRAINING)[0](x)


def test_the_voxel_model_equals_a_fit_to_all_voxels_and_keeps_pet_from_a_pet_label():
    tasks = {"severity": Task(kind="regression"), "amyloid": Task()}
    network, _, (severity, amyloid) = solved("voxels", tasks)
    scans = []
    for modality, present in zip(MODALITIES, scans_present(VISITS).T, strict=True):
        x = scans_of(modality, network.encoders.mean_volume(modality))
        scans.append(x / np.sqrt(np.square(x[present & TRAINING]).sum(axis=1).mean()))
    np.testing.assert_allclose(severity, fitted_directly(network.targets[0], *scans), atol=2e-3)
    np.testing.assert_allclose(
        softmax(amyloid, axis=1),
        softmax(fitted_directly(network.targets[1], scans[0]), axis=1),
        atol=2e-3,
    )
    assert not network.encoders.backbones["pet"][1].weight[1:].any()
    assert roc_auc_score(VISITS["amyloid"][~TRAINING], amyloid[~TRAINING, 1]) > 0.95


@pytest.mark.parametrize("name", ["covariates", "anatcl"])
def test_a_probe_equals_a_fit_to_features_that_training_people_scale(name):
    network, features, (outputs,) = solved(name, {"severity": Task(kind="regression")})
    x = features.features[:, 0].double().numpy()
    x = x[:, x[TRAINING].std(axis=0) > 1e-6]
    x = x / x[TRAINING].std(axis=0) / np.sqrt(max(features.features.shape[2], 1))
    np.testing.assert_allclose(outputs, fitted_directly(network.targets[0], x), atol=2e-3)
