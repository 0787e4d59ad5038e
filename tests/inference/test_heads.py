import numpy as np
import pytest
import torch
from scipy.special import softmax

from cingulum.inference.fitting import fit_heads, head_outputs
from cingulum.inference.heads import Head, class_head, cox_head
from cingulum.learning.calibration import fit_temperature
from cingulum.learning.features import VisitFeatures
from cingulum.learning.targets import Target
from cingulum.learning.views import scans_present
from support import learning as tiny

TARGET = Target(name="dx", kind="classification", columns=("diagnosis",), classes=("CN", "AD"))


def known_truth(prior, people=8000):
    """Return labels, the logits of a perfect head trained on even classes, and true chances."""
    generator = np.random.default_rng(0)
    labels = generator.choice(len(prior), people, p=prior)
    evidence = 1.2 * (
        1.2 * np.eye(len(prior))[labels] + generator.normal(size=(people, len(prior)))
    )
    return labels, evidence, softmax(evidence + np.log(prior), axis=1)


def fitted(target, prior, labels, as_scanned, with_pet, without_pet, calibrate=True):
    training = np.repeat(np.arange(len(prior)), np.round(100 * np.array(prior)).astype(int))
    has_mri = np.ones(len(labels), dtype=bool)
    return class_head(
        target, training, labels, as_scanned, with_pet, without_pet, has_mri, calibrate
    )


@pytest.mark.parametrize("prior", [(0.85, 0.15), (0.6, 0.3, 0.1)])
def test_the_prior_shift_and_both_temperatures_are_recovered(prior):
    target = TARGET.model_copy(update={"classes": ("CN", "AD", "MCI")[: len(prior)]})
    labels, evidence, truth = known_truth(prior)
    with_pet = np.arange(len(labels)) % 2 == 0
    as_scanned = evidence * np.where(with_pet, 0.5, 3)[:, None]
    head, notes = fitted(target, prior, labels, as_scanned, with_pet, 3 * evidence)
    assert (head.temperature_mri, head.temperature_pet) == pytest.approx((3, 0.5), rel=0.06)
    assert np.abs(head.probabilities(as_scanned, with_pet) - truth).max() < 0.03
    assert head.probabilities(np.zeros((1, len(prior))), with_pet[:1])[0] == pytest.approx(prior)
    assert not notes and Head.model_validate_json(head.model_dump_json()) == head


def test_a_head_that_never_sees_pet_has_one_temperature():
    target = TARGET.model_copy(update={"uses_pet": False})
    labels, evidence, truth = known_truth((0.7, 0.3))
    with_pet = np.ones(len(labels), dtype=bool)
    head, _ = fitted(target, (0.7, 0.3), labels, 3 * evidence, with_pet, 3 * evidence)
    assert np.abs(head.probabilities(3 * evidence, with_pet) - truth).max() < 0.03


def test_without_calibration_probabilities_are_the_plain_softmax():
    labels, evidence, _ = known_truth((0.85, 0.15), 100)
    with_pet = labels == 0
    head, _ = fitted(TARGET, (0.85, 0.15), labels, evidence, with_pet, evidence, calibrate=False)
    np.testing.assert_allclose(head.probabilities(evidence, with_pet), softmax(evidence, axis=1))


def test_decisions_use_the_validation_threshold_and_perfect_people_fix_no_temperature():
    labels, with_pet = np.repeat([0, 1], 10), np.zeros(20, dtype=bool)
    logits = np.eye(2)[labels]
    head, notes = fitted(TARGET, (0.9, 0.1), labels, logits, with_pet, logits)
    columns = head.columns(logits, with_pet)
    assert columns["dx"].max() < 0.5 and list(columns["dx_class"]) == ["CN"] * 10 + ["AD"] * 10
    assert head.temperature_mri == 1 and "no fitted temperature" in notes[0]


@pytest.mark.parametrize("labels", [[0, 1, 1, 0], [1] * 30], ids=["too few", "one class"])
def test_people_who_cannot_fix_a_temperature_give_none(labels):
    logits = np.random.default_rng(0).normal(size=(len(labels), 2))
    assert fit_temperature(logits, np.array(labels), np.zeros(2)) is None


def test_three_classes_give_a_decision_and_a_probability_each():
    target = TARGET.model_copy(update={"classes": ("CN", "MCI", "AD")})
    head = Head(target=target, log_prior=(0, 0, 0), thresholds=(1 / 3,) * 3)
    columns = head.columns(np.log([[1, 2, 7], [1, 8, 1]]), np.zeros(2, dtype=bool))
    assert list(columns) == ["dx", "dx_CN", "dx_MCI", "dx_AD"]
    assert list(columns["dx"]) == ["AD", "MCI"] and columns["dx_AD"] == pytest.approx([0.7, 0.1])


def test_regression_answers_in_the_columns_unit():
    head = Head(target=Target(name="age", kind="regression", columns=("age",), mean=70, scale=8))
    assert list(head.columns(np.array([[-1.0], [0.5]]), np.zeros(2, dtype=bool))["age"]) == [62, 74]


def test_a_risk_past_the_follow_up_is_unknown():
    target = Target(name="p", kind="cox", columns=("months", "event"), horizons=(12, 24, 36))
    head = cox_head(target, np.zeros((3, 1)), np.array([[12.0, 1], [20, 1], [30, 0]]))
    columns = head.columns(np.log([[2.0]]), np.zeros(1, dtype=bool))
    risks = [columns[f"p_{month}m"][0] for month in (12, 24, 36)]
    np.testing.assert_allclose(risks, [1 - np.exp(-2 / 3), 1 - np.exp(-2 / 3 - 1), np.nan])


def heads_of(visits):
    predictor, covariates = tiny.finetuning(visits).network.eval(), tiny.covariates_of(visits)
    present = torch.tensor(scans_present(visits))
    values = np.random.default_rng(0).normal(size=(len(visits), 2, predictor.encoders.features))
    values = torch.tensor(values).float() * present[..., None]
    features = VisitFeatures(np.arange(len(visits)), values, present)
    outputs = head_outputs(predictor, covariates, features, visits)
    return *fit_heads(predictor, covariates, features, visits, calibrate=True), outputs


def test_priors_and_hazards_come_from_training_people_and_temperatures_from_validation():
    visits = tiny.study(train=13, validation=30)
    (diagnosis, prognosis, amyloid, _), notes, outputs = heads_of(visits)
    first = visits.drop_duplicates("person")
    training, held = (first[first["split"] == split] for split in ("train", "validation"))
    assert np.exp(diagnosis.log_prior) == pytest.approx([5 / 9, 4 / 9])
    followed = training[["months_to_event", "event"]].dropna()
    assert prognosis == cox_head(prognosis.target, outputs[1][followed.index], followed.to_numpy())
    labels, prior = held["amyloid"].to_numpy(dtype=int), np.log([5 / 13, 8 / 13])
    expected = fit_temperature(outputs[2][held.index], labels, prior)
    assert amyloid.temperature_mri == pytest.approx(expected, rel=1e-3) and not notes


def test_test_people_in_the_table_change_no_head():
    visits = tiny.study(train=13, validation=35)
    visits.loc[visits["person"] >= "p43", "split"] = "test"
    assert heads_of(visits)[0] == heads_of(visits[visits["split"] != "test"])[0]


def test_input_that_no_validation_person_has_is_reported_as_uncalibrated():
    [note] = heads_of(tiny.study(train=13, validation=30, rich=range(13)))[1]
    assert note.startswith("diagnosis") and "PET" in note


def test_a_small_lucky_group_does_not_sharpen_probabilities():
    labels = np.arange(12) % 2
    logits = np.eye(2)[labels]
    logits[0] = [0, 0.01]  # one near miss
    assert fit_temperature(logits, labels, np.zeros(2)) == pytest.approx(1, abs=1e-3)
    assert fit_temperature(np.tile(logits, (3, 1)), np.tile(labels, 3), np.zeros(2)) < 0.5
