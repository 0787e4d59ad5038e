import numpy as np
import pytest

from cingulum.learning.covariates import choose_covariates, encode_covariates
from cingulum.learning.targets import bind
from cingulum.learning.tasks import Task
from cingulum.records.errors import InputError
from support import learning as tiny

VISITS = tiny.study()
PET_ALONE = {"mri_volume": None, "pet_volume": "pet"}


def index_days(name, task, *history):
    visits = tiny.table({"person": "p", "amyloid": None} | visit for visit in history)
    return list(visits["days"].iloc[bind(name, task, VISITS).index_rows(visits)])


def test_the_index_visit_is_the_earliest_with_a_scan_and_a_label():
    history = [
        {"days": 900, "diagnosis": "AD"},
        {"days": 0, "diagnosis": "CN", "mri_volume": None},
        {"days": 100},
        {"days": 400, "diagnosis": "CN"},
    ]
    assert index_days("diagnosis", Task(), *history) == [400]


def test_nobody_enters_the_diagnosis_task_by_converting():
    history = [{"days": 0, "diagnosis": "MCI"}, {"days": 700, "diagnosis": "AD"}]
    assert index_days("diagnosis", Task(), *history) == []
    assert index_days("diagnosis", Task(classes=("CN", "MCI", "AD")), *history) == [0]


@pytest.mark.parametrize("event", [0, 1])
def test_prognosis_starts_at_the_first_imaged_mci_visit_whatever_follows(event):
    history = [{"days": days, "event": event, "months_to_event": 30} for days in (300, 600)]
    assert index_days("prognosis", Task(kind="survival"), {"days": 0}, *history) == [300]


def test_a_task_that_pet_defines_needs_an_mri_and_cannot_be_given_pet():
    history = [{"days": 0, "amyloid": 1} | PET_ALONE, {"days": 50, "amyloid": 1}]
    assert index_days("amyloid", Task(), *history) == [50]
    with pytest.raises(InputError, match="cannot use PET"):
        bind("amyloid", Task(uses_pet=True), VISITS)


def test_classes_keep_the_order_given_whatever_their_case_or_number_type():
    target = bind("diagnosis", Task(classes=("ad", "cn")), VISITS)
    expected = VISITS["diagnosis"].map({"AD": 0, "CN": 1}).astype(float)
    np.testing.assert_array_equal(target.values(VISITS)[:, 0], expected)
    assert bind("diagnosis", Task(), VISITS).classes == ("CN", "AD")
    assert bind("amyloid", Task(), VISITS).classes == ("0", "1")
    assert bind("amyloid", Task(classes=(1.0, "0")), VISITS).classes == ("1", "0")


def test_numbered_classes_are_in_numerical_order():
    visits = VISITS.assign(grade=np.where(VISITS["amyloid"] == 1, 10.0, 5.0))
    assert bind("grade", Task(), visits).classes == ("5", "10")


def test_discrete_intervals_rise_and_cover_the_follow_up():
    cuts = bind("prognosis", Task(kind="survival", head="discrete"), VISITS).cuts
    assert list(cuts) == sorted(set(cuts)) and cuts[-1] == VISITS["months_to_event"].max()


@pytest.mark.parametrize(
    ("name", "task", "columns", "message"),
    [
        ("absent", Task(), {}, "needs the column 'absent'"),
        ("diagnosis", Task(classes=("CN", "FTD")), {}, "no training person is 'FTD'"),
        ("score", Task(), {}, "kind: regression"),
        ("sex", Task(kind="regression"), {}, "holds text, such as 'F'"),
        ("score", Task(kind="regression"), {"score": 3.0}, "does not vary"),
        ("prognosis", Task(kind="survival"), {"event": 0.0}, "no training person has the event"),
        ("prognosis", Task(kind="survival"), {"event": 2.0}, "0 or 1, unlike those of p00"),
        ("prognosis", Task(kind="survival"), {"months_to_event": -1.0}, "0 to 1200 months"),
    ],
)
def test_labels_that_cannot_support_a_task_are_refused(name, task, columns, message):
    with pytest.raises(InputError, match=message):
        bind(name, task, VISITS.assign(**columns))


def test_covariates_default_to_age_and_sex_less_the_targets():
    visits = VISITS.assign(mmse=28.0, cdr=0.5)
    assert [c.column for c in choose_covariates(None, (), visits)] == ["age", "sex"]
    assert [c.column for c in choose_covariates(None, {"age"}, visits)] == ["sex"]


@pytest.mark.parametrize("column", ["age", "event", "months_to_event", "censored_by"])
def test_a_target_or_an_outcome_is_refused_as_a_covariate(column):
    with pytest.raises(InputError, match="cannot be an input"):
        choose_covariates([column], {"age"}, VISITS)


def test_covariates_are_scaled_by_training_people_and_neutral_where_missing():
    def people(*values):
        return tiny.table({"person": "p", "age": age, "sex": sex} for age, sex in values)

    covariates = choose_covariates(None, (), people((60, "F"), (80, "M")))
    found = encode_covariates(covariates, people((90, "m"), (None, None)))
    assert found.tolist() == [[2, 0, 1], [0, 0, 0]]


def test_a_constant_covariate_is_not_scaled_by_its_rounding_error():
    training = tiny.table({"person": "p", "tesla": 2.89} for _ in range(100))
    later = training[:2].assign(tesla=[2.89, 1.5])
    found = encode_covariates(choose_covariates(["tesla"], (), training), later)
    assert found[:, 0] == pytest.approx([0, -1.39])
