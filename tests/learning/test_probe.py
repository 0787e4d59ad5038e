import numpy as np
import pytest
import torch

from cingulum.learning.centring import fit_mean_volumes
from cingulum.learning.features import VisitFeatures
from cingulum.learning.probe import LinearProbe, spread_and_rank
from cingulum.learning.validation import validation_score
from cingulum.learning.views import MRI, PET
from cingulum.store.volumes import encode_volume
from support import learning as tiny


def probe_scores(informative):
    generator = np.random.default_rng(0)
    disease = generator.normal(size=300)
    visits = tiny.table(
        {"person": f"p{n}", "split": ("train", "validation")[n % 2], "pet_volume": "pet"}
        | {"diagnosis": "AD" if d > 0 else "CN", "amyloid": float(d > 0), "score": 50 + 9 * d}
        | {"event": float(d > -1), "months_to_event": 20 * np.exp(-max(d, -1))}
        for n, d in enumerate(disease)
    )
    features = torch.tensor(generator.normal(size=(300, 2, 4)))
    features[:, informative, 0] = torch.tensor(5 + 1e-3 * disease)
    probe = LinearProbe(visits, tiny.targets_of(visits, tiny.TASKS), generator)
    return probe(VisitFeatures(np.arange(300), features, torch.ones(300, 2, dtype=bool)))


def test_the_probe_finds_a_faint_signal_for_every_kind_of_task():
    scores = probe_scores(MRI)
    assert len(scores) == 5 and min(scores.values()) > 0.88


def test_the_probe_hides_pet_from_a_task_that_pet_defines():
    scores = probe_scores(PET)
    assert scores["score/diagnosis"] > 0.95 and scores["score/amyloid"] < 0.62


def test_the_score_is_a_weighted_mean_over_the_tasks_that_can_be_scored():
    diagnosis, prognosis, amyloid, _ = tiny.targets_of(tiny.study(), tiny.TASKS)
    tasks = [
        (diagnosis, np.array([[0.0], [0], [0], [1]]), np.eye(2)[[0, 0, 0, 0]]),
        (amyloid, np.ones((3, 1)), np.eye(2)[[1, 1, 1]]),
        (prognosis, np.array([[5.0, 1], [9, 0]]), np.array([[2.0], [1]])),
    ]
    expected = {"score/diagnosis": 0.5, "score/prognosis": 1, "score": (0.5 + 0.7) / 1.7}
    assert validation_score(tasks, decided=True) == pytest.approx(expected)
    assert validation_score(tasks[1:2], decided=True) == {}


def test_spread_and_rank_of_known_embeddings():
    axes = torch.eye(8)[:3]
    assert spread_and_rank(torch.cat([axes, -axes])) == pytest.approx((1, 3))
    assert spread_and_rank(axes[[0, 0, 0]])[0] == 0


def test_mean_volumes_come_from_each_training_persons_first_scan():
    visits = tiny.study()
    encoders = tiny.pretraining(visits).network
    fit_mean_volumes(encoders, tiny.feed_of(visits), visits)
    for modality in ("mri", "pet"):
        names = visits[visits["split"] == "train"].groupby("person")[f"{modality}_volume"].first()
        expected = np.mean([tiny.volume(name) for name in names.dropna()], axis=0, dtype=float)
        np.testing.assert_allclose(encoders.mean_volume(modality), expected, atol=1e-6)


def test_a_voxel_outside_a_scans_mask_moves_neither_the_mean_nor_the_features():
    visits = tiny.table([{"person": p, "mri_volume": p} for p in "abc"])
    scans = {name: np.full(tiny.SHAPE, -2, np.float16) for name in "abc"}
    scans["a"][0] = scans["b"][:2] = scans["c"][0] = 0
    encoders = tiny.pretraining(visits, network=tiny.architecture(("mri",))).network
    feed = tiny.feed_of(visits, read=lambda name: encode_volume(scans[name]))
    fit_mean_volumes(encoders, feed, visits)
    np.testing.assert_array_equal(encoders.mean_volume("mri"), scans["a"])
    a, b = encoders("mri", torch.tensor(np.array([scans["a"], scans["b"]])).float())
    torch.testing.assert_close(a, b)
