"""Which runs a study's file asks for, and what `check` says about it."""

import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import cingulum
from cingulum.cli.main import app
from cingulum.records.errors import InputError, Refusal
from cingulum.workflows.job_file import load_job, overridden
from cingulum.workflows.study.plan import partitions, runs_on
from support.six_cohorts import register

PROJECT = "use.project=memory"


@pytest.fixture(scope="module")
def six_cohorts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("six")
    register(folder, folder / "workspace")
    return folder / "workspace"


def runs(name, *overrides):
    job = load_job(name, overrides)
    planned = (run for part in partitions(job, job.study) for run in runs_on(part, job.study))
    return {cell.title: its for cell, its in planned}


def changes(job, main):
    def flat(group, prefix=""):
        for name, value in group.items():
            if isinstance(value, dict):
                yield from flat(value, f"{prefix}{name}.")
            else:
                yield prefix + name, value

    before = dict(flat(main.model_dump(exclude={"name"})))
    return {k: v for k, v in flat(job.model_dump(exclude={"name"})) if v != before.get(k)}


def test_the_papers_protocol_passes_check_on_invented_downloads(six_cohorts):
    words = ["check", "paper", PROJECT, "--workspace", str(six_cohorts), "--json"]
    checked = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    names = [cohort.split()[0] for cohort in checked["cohorts"]]
    assert names == ["adni", "oasis3", "aibl", "biofinder", "miriad"]
    assert [task.split()[0] for task in checked["tasks"]] == ["diagnosis", "conversion", "amyloid"]
    assert any("'tau'" in note for note in checked["notes"])
    places = [(r["protocol"], r["fold"]) for r in checked["runs"] if r["kind"] == "main"]
    folds = [("cross-validation", fold) for fold in range(5)]
    assert places == [*folds, ("trained on adni", None), ("trained on oasis3", None)]
    assert len({r["variant"] for r in checked["runs"] if r["kind"] == "comparison"}) == 5
    assert "tadpole" in str(cingulum.audit_log(workspace=six_cohorts)[-5:])


@pytest.mark.parametrize(
    ("override", "error", "message"),
    [
        ("study.transfer=[adni, miriad]", Refusal, "trained on miriad: .*testing only"),
        ("tasks.tau.optional=false", InputError, "'tau'"),
        ("study.plain.Mine={covariates: [shoe]}", InputError, "Mine, fold 0: .*'shoe'"),
        ("study.plain.Mine={covariates: [cdr]}", InputError, "Mine, trained on adni: .*cdr"),
        ("study.tadpole.cohort=nobody", InputError, "nobody"),
    ],
)
def test_check_names_the_run_that_cannot_be_made(six_cohorts, override, error, message):
    with pytest.raises(error, match=message):
        fewer = ["study.comparisons={}", "study.ablations={}", "study.plain={}"]
        cingulum.check("paper", [PROJECT, *fewer, override], workspace=six_cohorts)


def test_each_ablation_of_section_3_8_changes_what_it_names_and_nothing_else():
    planned = runs("paper")
    expected = {
        "No cross-modal loss": {"pretrain.weights.cross": 0},
        "No longitudinal loss": {"pretrain.weights.long": 0},
        "No site loss": {"pretrain.weights.site": 0},
        "No temporal terms": {"pretrain.weights.long": 0, "pretrain.weights.long_cross": 0},
        "2D backbone": {"network.backbone": "resnet50-2d"},
        "MRI only": {"modalities": ("mri",)},
        "Pretraining on ADNI alone": {"pretrain_on": ("adni",)},
        "No histogram matching": {"harmonise.histogram": False},
        "No ComBat": {"harmonise.combat": False},
        "No histogram matching or ComBat": {
            "harmonise.histogram": False,
            "harmonise.combat": False,
        },
        "No pretraining": {"pretrain.steps": 0},
    }
    main = planned["Cingulum, fold 3"]
    assert {row: changes(planned[f"{row}, fold 3"], main) for row in expected} == expected
    matched = planned["GroupNorm at DSBN's batch, fold 3"]
    own = {"network.norm": "dsbn", "resources.workers": 1}
    assert changes(planned["DSBN, fold 3"], matched) == own


def test_a_transfer_trains_on_one_cohort_and_tests_on_all_others():
    planned = runs("paper", "pretrain_on=[adni]")
    for source in ("adni", "oasis3"):
        job = planned[f"Cingulum, trained on {source}"]
        assert [cohort.name for cohort in job.cohorts if cohort.role == "train"] == [source]
        assert (len(job.cohorts), job.split.folds, job.split.test) == (5, None, 0)
        assert job.pretrain_on is None


def test_a_rows_own_limit_wins_over_its_groups():
    limit = "study.limit={comparisons: {folds: [1, 4]}, smoco: {folds: [2], transfer: no}}"
    titles = list(runs("demo-study", limit, "study.ablations.dsbn=Off"))

    def places(row):
        return [title.split(", ")[1] for title in titles if title.startswith(f"{row},")]

    assert places("DiaMond") == ["fold 1", "fold 4", "trained on north", "trained on south"]
    assert (places("SMoCo"), places("MRI only"), places("DSBN")) == (["fold 2"], ["fold 0"], [])
    assert len(places("Cingulum")) == 7


def test_a_row_includes_a_piece_beside_its_own_file_and_merges_however_it_is_spelled(tmp_path):
    (tmp_path / "rows").mkdir()
    (tmp_path / "rows/slow.yaml").write_text("finetune: {learning_rate: 1e-5, steps: 7}")
    (tmp_path / "rows/all.yaml").write_text("Study: {Plain: {007: {Include: slow.yaml}}}")
    (tmp_path / "job.yaml").write_text(
        "include: rows/all.yaml\ncohorts: [a]\nsplit: {folds: 2}\n"
        "study: {plain: {007: {FineTune: {Learning-Rate: 1e-6}}}}"
    )
    loaded = load_job(tmp_path / "job.yaml")
    (tmp_path / "rows/slow.yaml").unlink()  # A submitted job has only what was loaded.
    settings = runs(loaded)["007, fold 1"].finetune
    assert (settings.learning_rate, settings.steps) == (1e-6, 7)


def test_searched_settings_hold_for_the_rows_of_the_same_method():
    job = load_job("paper")
    fold = partitions(job, job.study)[2]
    chosen = {"pretrain": {"temperature": 0.07, "weights": {"cross": 3}}, "search": None}
    best = overridden(fold.job, chosen | {"searched": {"0" * 20: "paper"}}, "best")
    planned = {cell.variant: its for cell, its in runs_on(fold, job.study, best)}
    ablated = planned["No cross-modal loss"]
    assert (ablated.pretrain.temperature, ablated.pretrain.weights.cross) == (0.07, 0)
    assert ablated.searched == planned["Cingulum"].searched == best.searched
    assert (planned["SMoCo"].pretrain.temperature, planned["SMoCo"].searched) == (0.1, {})
    assert not any(its.search or its.study for its in planned.values())


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("{Split: {seed: 1}}", "sets `split`"),
        ("{cohorts: [north]}", "sets `cohorts`"),
        ("{include: demo}", "sets `cohorts`"),
        ("{preprocess: {voxel_mm: 6}}", "sets `preprocess`"),
        ("{quality: {pilot: 5}}", "sets `quality`"),
        ("{tracer_family: tau}", "sets `tracer_family`"),
        ("{use: {purpose: commercial}}", "sets `use`"),
        ("{search: {trials: 9}}", "sets `search`"),
        ("{modalities: [pet]}", "drops the MRI"),
        ("{tasks: {diagnosis: {classes: [CN, MCI]}}}", "redefines the task 'diagnosis'"),
        ("{tasks: {mmse: {kind: regression}}}", "redefines the task 'mmse'"),
        ("{tasks: null}", "has no task"),
        ("{resources: {labels: {zone: b}}}", "other nodes"),
        ("{pretrain: {stepz: 1}}", "row 'Mine'.*Did you mean steps"),
        ("{pretrain: {steps: many}}", "row 'Mine'.*pretrain.steps"),
        ("null", "'Mine' has no settings"),
    ],
)
def test_a_row_that_would_change_the_people_or_is_mistyped_is_refused(row, message):
    with pytest.raises(InputError, match=message):
        runs("demo-study", f"study.ablations.Mine={row}")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("split.folds=null", "Set `split.folds`"),
        ("split.fold=1", "every fold"),
        ("until=pretrain", "tests its models"),
        ("study.transfer=[north]", "two or more"),
        ("study.transfer=[north, west]", "names west"),
        ("study.limit.ablations.folds=[5]", "0 to 4"),
        ("study.limit.ablation.folds=[1]", "Did you mean ablations"),
        ("study.plain.smoco={seed: 1}", "name of its own"),
        ("study.plain.Cingulum={seed: 1}", "name of its own"),
        ("pretrain_on=[outside]", "no training cohort"),
    ],
)
def test_settings_that_make_no_study_are_refused(override, message):
    with pytest.raises(InputError, match=message):
        load_job("demo-study", [override])


def test_a_row_may_drop_or_reweight_a_task():
    row = "study.ablations.Mine={tasks: {Tau: off, diagnosis: {weight: 2}}}"
    tasks = runs("demo-study", row)["Mine, fold 0"].tasks
    assert ("tau" in tasks, "amyloid" in tasks, tasks["diagnosis"].weight) == (False, True, 2)


def test_check_prints_where_each_row_runs(tmp_path):
    words = ["check", "demo-study", "--workspace", str(tmp_path)]
    lines = CliRunner().invoke(app, words, catch_exceptions=False).stdout.splitlines()
    assert "  Cingulum (main): folds 0, 1, 2, 3, 4; trained on north; trained on south" in lines
    assert "  No ComBat (ablation): fold 0" in lines


def test_a_task_that_a_partition_cannot_support_takes_its_weight_along():
    job = load_job("demo-study", ["finetune.weights={tau: 2, amyloid: 3}"])
    partition = replace(partitions(job, job.study)[0], unsupported=frozenset(["tau"]))
    trial = load_job(partition.supported(partition.job), ["pretrain.temperature=0.2"])
    assert trial.finetune.weights == {"amyloid": 3}
    assert list(trial.tasks) == ["diagnosis", "conversion", "amyloid", "neurodegeneration"]
