import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.records.errors import InputError
from cingulum.workflows.job_file import load_job
from cingulum.workflows.search.sampling import draw, new_trial
from cingulum.workflows.search.space import Space, value_of

MIXED = (
    "search.space={pretrain.batch: {low: 8, high: 32, step: 8}, network.centre: [yes, no], "
    "pretrain.gap_months: [null, 6, 12], covariates: [[], [age], [age, sex]], "
    "Pretrain.Learning-Rate: {low: 1e-4, high: 1e-2, log: true}}"
)


def space_of(*overrides):
    return Space(load_job("demo-search", overrides))


def drawn(space, count, study=None):
    study = study or optuna.create_study(direction="maximize")
    return [draw(new_trial(study, space), space) for _ in range(count)]


def test_the_default_is_the_six_weights_and_the_temperature_from_the_papers_settings():
    space = space_of("pretrain.weights={}", "pretrain.temperature=0.2", "pretrain.weights.site=0.5")
    weights = {"intra": 1, "cross": 1, "byol": 0.5, "long": 0.5, "long_cross": 0.1, "site": 0.1}
    paper = {f"pretrain.weights.{k}": v for k, v in weights.items()} | {"pretrain.temperature": 0.1}
    first, second, third = drawn(space, 3)
    assert space.objective == "probe"
    assert first == paper
    assert second == paper | {"pretrain.temperature": 0.2, "pretrain.weights.site": 0.5}
    assert all(third[name] != paper[name] for name in paper)


def test_a_reference_outside_the_space_is_drawn_and_not_called_the_papers():
    space = space_of(
        "search.space.pretrain.temperature={low: 0.6, high: 0.9}",
        "search.space.pretrain.weights.site=[0, 0.1]",
    )
    assert next(iter(space.references)) == "paper, in part"
    (first,) = drawn(space, 1)
    assert 0.6 <= first["pretrain.temperature"] <= 0.9
    assert first["pretrain.weights.site"] == 0.1


@given(st.integers(0, 2**40))
def test_every_draw_reaches_the_job_with_its_own_type(seed):
    space = space_of(MIXED, f"search.seed={seed}")
    values = drawn(space, 3)[-1]
    job = space.job_with(values)
    assert {name: value_of(job, name) for name in values} == values
    assert job.search is None
    assert job.pretrain.batch in (8, 16, 24, 32)
    assert job.pretrain.gap_months in (None, 6, 12)
    assert job.covariates in ((), ("age",), ("age", "sex"))
    assert 1e-4 <= job.pretrain.learning_rate <= 1e-2


def test_a_continued_search_draws_what_an_unbroken_one_would():
    space, study = space_of(), optuna.create_study(direction="maximize")
    broken = drawn(space, 3, study) + drawn(space_of(), 3, study)
    assert broken == drawn(space, 6)
    assert len({str(values) for values in broken}) == 6


def test_overrides_change_add_and_remove_single_settings_of_a_files_space():
    job = load_job(
        "demo-search", ["search.space={seed: [1, 2], pretrain.queue: {low: 1, high: 9}}"]
    )
    changes = ["search.space.pretrain.queue.high=5", "search.space.seed=null"]
    space = Space(load_job(job, [*changes, "search.space.network.pool=[1, 2]"]))
    assert {name: str(each) for name, each in space.dimensions.items()} == {
        "network.pool": "1, 2",
        "pretrain.queue": "1 to 5",
    }


def test_the_shipped_finetuning_space_is_scored_by_finetuning(tmp_path):
    (tmp_path / "job.yaml").write_text("include: [demo, searches/finetuning]")
    space = Space(load_job(tmp_path / "job.yaml"))
    assert (space.objective, space.varies_pretraining) == ("finetuned", False)
    assert space.references["paper"]["finetune.weights.conversion"] == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["search.space={split.seed: [1, 2]}"], "same people"),
        (["search.space={preprocess.voxel_mm: [4, 6]}"], "same people"),
        (["tasks={age: {}}", "search.space={tasks.age.column: [age, sex]}"], "same people"),
        (["search.space={tasks.diagnosis.weight: [1, 2]}"], "finetune.weights.diagnosis"),
        (["search.space={finetune.weights.diagnosys: [1, 2]}"], "Did you mean diagnosis"),
        (["search.space={pretrain.temprature: [1, 2]}"], "Did you mean temperature"),
        (["search.space={pretrain.weights: [1, 2]}"], "is a group"),
        (["search.space={pretrain.temperature: {min: 1, max: 2}}"], "`low` and `high`"),
        (["search.space={pretrain.temperature: {low: 0, high: 1}}"], "greater than 0"),
        (["search.space={pretrain.temperature: {low: 2, high: 1}}"], "below"),
        (["search.space={pretrain.weights.site: {low: 0, high: 1, log: true}}"], "above 0"),
        (["search.space={pretrain.batch: {low: 2.5, high: 8}}"], "integer"),
        (["search.space={pretrain.temperature: 0.1}"], "give a range"),
        (["search.space={pretrain.temperature: [0.1, 0.10]}"], "different choices"),
        (["search.space={network.centre: {low: 0, high: 1}}"], "no number"),
        (["search.space={network.width: {low: 8, high: 32}}"], "multiple of 8"),
        (["search.space={}"], "at least one"),
        (["search.space={finetune.batch: [4, 8]}", "search.objective=probe"], "acts after it"),
        (["pretrain.steps=0"], "`pretrain.steps` is 0"),
        (["pretrain.steps=0", "search.space={pretrain.steps: [0, 9]}"], "`pretrain.steps` is 0"),
        (["search.workers=64"], "64 workers"),
        (["method=isbi23"], "method.learning_rate"),
        (["method=voxels"], "no training"),
    ],
)
def test_a_search_that_cannot_mean_what_it_says_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        space_of(*changes)
