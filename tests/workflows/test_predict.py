import re
import shutil
import subprocess
import sys
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import cingulum
from cingulum.imaging.template import grid
from cingulum.inference.answers import answer
from cingulum.inference.domain import Domain, Spread
from cingulum.inference.model import Model
from cingulum.learning.covariates import Covariate
from cingulum.records.errors import InputError, StorageError
from cingulum.store.workspace import Workspace
from cingulum.workflows.application import Application
from support.dicom import write_series
from support.predicting import command, options, predicted, saved, scanned
from support.untrained import SMALL, untrained_model

NUMBERS = ["diagnosis", "conversion", "conversion_36m", "amyloid"]
WITH_PET = ("mri", "mask", "age", "sex", "scanner", "pet", "tracer")


@pytest.fixture(scope="module")
def held_out(tiny_run):
    """Every scan of the test people, out of order."""
    visits = scanned(tiny_run)
    tested = visits["subject"].isin(pd.read_csv(tiny_run.run.predictions)["subject"])
    return visits[tested].sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.fixture(scope="module")
def answers(tiny_run, held_out, tmp_path_factory):
    return predicted(tiny_run.run.model, "--table", saved(held_out, tmp_path_factory.mktemp("t")))


@pytest.fixture(scope="module")
def course(held_out):
    """The visits of one person, whose first and last have PET."""
    people = (rows.sort_values("days") for _, rows in held_out.groupby("subject"))
    return next(p for p in people if p["pet"].notna().all() and p["days"].nunique() == len(p) > 1)


def test_raw_files_give_the_runs_own_predictions(tiny_run, answers):
    run, ours = pd.read_csv(tiny_run.run.predictions), answers.set_index("visit")
    for column in (*NUMBERS, "conversion_12m", "conversion_24m"):
        scored = run.dropna(subset=column)
        visits = scored[f"{column.partition('_')[0]}_visit"]
        assert len(scored)
        np.testing.assert_allclose(ours.loc[visits, column], scored[column], atol=1e-6)


def test_later_visits_are_harmonised_as_in_the_run(tiny_run, answers):
    folder = Workspace(tiny_run.run.predictions.rpartition("/")[0])
    outputs = folder.read_table("outputs.parquet").set_index("visit")
    risks = outputs.filter(like="conversion").loc[answers["visit"]].iloc[:, 0]
    assert answers["subject"].duplicated().any()
    np.testing.assert_allclose(answers["conversion"], risks, atol=1e-6)


def test_a_table_keeps_its_order(answers, held_out):
    assert answers["mri_file"].tolist() == held_out["mri"].tolist()
    assert list(answers.columns[:3]) == ["subject", "diagnosis", "diagnosis_class"]
    assert answers["problem"].isna().all()


def test_a_baseline_gives_a_later_scan_its_map(tiny_run, answers, course):
    first, last = course.iloc[0], course.iloc[-1]
    words = (tiny_run.run.model, *options(last, *WITH_PET))
    linked = predicted(*words, "--baseline-mri", first["mri"], "--baseline-mask", first["mask"])
    expected = answers.loc[last.name, NUMBERS].to_numpy(float)
    np.testing.assert_allclose(linked.loc[0, NUMBERS].to_numpy(float), expected, atol=1e-9)
    assert abs(predicted(*words)["conversion"][0] - expected[1]) > 1e-5


def test_a_refused_visit_is_still_the_baseline(tiny_run, answers, course, tmp_path):
    broken = course.iloc[[0, -1]].assign(tracer=["fdg", course["tracer"].iloc[-1]])
    rows = predicted(tiny_run.run.model, "--table", saved(broken, tmp_path))
    assert "cannot scale fdg" in rows["problem"][0]
    assert rows["conversion"][1] == pytest.approx(answers["conversion"][course.index[-1]], abs=1e-9)


def test_each_bad_row_gets_its_reason_and_no_number(tiny_run, answers, course, tmp_path):
    good = course.iloc[0]
    (tmp_path / "cut.nii.gz").write_bytes(b"\x1f\x8b\x08")
    pet = nib.as_closest_canonical(nib.load(good["pet"]))
    nib.save(pet.slicer[:, :, pet.shape[2] // 2 :], tmp_path / "half.nii")
    changes = {
        "unreadable": {"mri": "cut.nii.gz"},
        "does not exist": {"pet": "absent.nii"},
        "PET: ": {"pet": "half.nii"},
        "cannot scale flortaucipir": {"tracer": "AV1451"},
        "covariate age is missing": {"age": None},
        "covariate sex is missing": {"sex": None},
        "no MRI or PET": {"mri": None, "mask": None, "pet": None},
    }
    rows = [
        dict(good) | change | {"subject": f"00{n}"} for n, change in enumerate(changes.values())
    ]
    table = saved(pd.DataFrame([*rows, dict(good) | {"subject": "=1+1"}]), tmp_path)
    result = predicted(tiny_run.run.model, "--table", table)
    for problem, reason in zip(result["problem"], changes, strict=False):
        assert reason in problem
    assert result.loc[: len(rows) - 1, NUMBERS].isna().all(axis=None)
    assert result["subject"].tolist() == [*(row["subject"] for row in rows), "'=1+1"]
    assert result["diagnosis"].iloc[-1] == pytest.approx(answers["diagnosis"][good.name], abs=1e-9)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--age", 70], "covariate sex is missing"),
        (["--age", 700, "--sex", "F"], "age '700.0' is outside"),
        (["--age", "nan", "--sex", "F"], "covariate age is missing"),
        (["--age", 70, "--sex", "x"], "sex 'x' is no known sex"),
        (["--age", 70, "--sex", "F", "--covariate", "mmse=28"], "no covariate"),
        (["--age", 70, "--sex", "F", "--pet", "p.nii"], "--pet and --tracer together"),
        (["--age", 70, "--sex", "F", "--pet", "p.nii", "--tracer", "FDG"], "cannot scale fdg"),
        (["--age", 70, "--sex", "F", "--baseline-mri", "absent.nii"], "baseline cannot be used"),
        (["--table", "visits.csv"], "either one visit or --table"),
    ],
)
def test_one_visit_is_refused_with_the_reason(tiny_run, course, words, reason):
    with pytest.raises(InputError, match=reason):
        command("predict", tiny_run.run.model, *options(course.iloc[0], "mri", "mask"), *words)


def test_what_is_unlike_training_is_flagged(tiny_run, course, tmp_path):
    usual = dict(course.iloc[0]) | {"pet": None, "diagnosis": "MCI", "age": 75}
    training = min(
        set(scanned(tiny_run)["subject"]) - set(pd.read_csv(tiny_run.run.predictions)["subject"])
    )
    changes = {
        "": {"scanner": usual["scanner"].upper()},
        "MRI: unseen scanner: no ComBat shift": {"scanner": "elsewhere"},
        "age far from the training data": {"age": 35},
        "conversion applies to people with MCI": {"diagnosis": "CN"},
        "someone with this id was in training": {"subject": training},
    }
    rows = [usual | {"subject": f"p{n}"} | change for n, change in enumerate(changes.values())]
    result = predicted(tiny_run.run.model, "--table", saved(pd.DataFrame(rows), tmp_path))
    assert result["flags"].fillna("").tolist() == list(changes)


def test_a_strange_scan_is_flagged(tiny_run, course):
    visit = cingulum.Visit(**course.iloc[0][["mri", "mask", "age", "sex", "scanner"]])
    (inputs,) = Application.of(tiny_run.run.model, visit, None, None, "predict").run(list)
    assert answer(inputs).flags == []
    inputs[0].volumes["mri"].neg_()
    assert "MRI: scan far from the training data" in answer(inputs).flags
    model = inputs[0].model
    own = inputs[0].encode().features[0, 0].tolist()
    for shift, far in ((0, False), (2, True)):
        spread = Spread(mean=[x + shift for x in own], variance=[1] * len(own), limit=1)
        its = replace(inputs[0], model=replace(model, domain=Domain(spreads={"mri": spread})))
        assert ("MRI: embedding far from the training data" in answer([its]).flags) == far


def test_pet_alone_leaves_out_the_tasks_that_cannot_see_it(tiny_run, course):
    row = predicted(tiny_run.run.model, *options(course.iloc[0], "pet", "tracer", "age", "sex"))
    assert 0 < row["diagnosis"][0] < 1
    assert np.isnan(row["amyloid"][0])
    assert "no visit with just PET" in row["flags"][0]
    assert "amyloid needs an MRI" in row["flags"][0]


def test_dicom_gives_what_the_same_nifti_does(tiny_run, course, tmp_path):
    row = course.iloc[0]
    head, mask = (nib.as_closest_canonical(nib.load(row[name])) for name in ("mri", "mask"))
    brain = head.get_fdata().clip(0) * (mask.get_fdata() > 0)
    brain = np.round(4000 * brain / brain.max())
    write_series(tmp_path / "dicom", brain, head.affine)
    nib.save(nib.Nifti1Image(brain, head.affine), tmp_path / "same.nii.gz")
    one, other = (
        predicted(tiny_run.run.model, "--mri", tmp_path / name, *options(row, "age", "sex"))
        for name in ("dicom", "same.nii.gz")
    )
    assert [one["subject"][0], other["subject"][0]] == ["dicom", "same"]
    np.testing.assert_allclose(one[NUMBERS], other[NUMBERS], atol=1e-3)


def test_further_covariates_are_checked(course, tmp_path):
    covariates = (
        Covariate(column="education", mean=12),
        Covariate(column="apoe4", levels=("0", "x")),
    )
    model = untrained_model(tmp_path / "m", 8, covariates=covariates, modalities=("mri",), **SMALL)
    rows = course.iloc[[0] * 3].assign(
        subject=list("abc"), Education=["16", "many", "16"], APOE4=[0, 0, 2]
    )
    table = predicted(model, "--table", saved(rows, tmp_path))
    assert "education is 'many'" in table["problem"][1]
    assert "apoe4 is '2', but training had only 0, x" in table["problem"][2]
    assert "PET: not used" in table["flags"][0]
    assert "MRI: unseen scanner" in table["flags"][0]
    more = ("--covariate", "Education=16", "--covariate", "apoe4=0")
    assert predicted(model, *options(course.iloc[0]), *more)["dx"][0] == table["dx"][0]
    with pytest.raises(InputError, match="needs the covariate education"):
        command("predict", model, "--table", saved(course, tmp_path))


def test_a_model_that_does_not_scale_tracers_takes_only_its_own(course, tmp_path):
    folder = Workspace(str(untrained_model(tmp_path, 8, **SMALL)))
    model = Model.load(folder)
    Model(model.description, model.predictor, model.harmoniser, Domain(tracers=("pib",))).save(
        folder
    )
    with pytest.raises(InputError, match="was not trained on florbeta"):
        command("predict", tmp_path, *options(course.iloc[0], *WITH_PET))


def test_a_damaged_model_gives_no_answer(tiny_run, course, tmp_path):
    copy = shutil.copytree(tiny_run.run.model, tmp_path / "copy")
    weights = bytearray((copy / "weights.safetensors").read_bytes())
    weights[-1] ^= 1
    (copy / "weights.safetensors").write_bytes(weights)
    with pytest.raises(StorageError, match="damaged"):
        command("predict", copy, "--table", saved(course, tmp_path))


def test_the_page_shows_one_person(tiny_run, answers, held_out, course, tmp_path):
    name, page = "<b>Ann</b>", tmp_path / "page"
    table = saved(held_out.replace({course["subject"].iloc[0]: name}), tmp_path)
    with pytest.raises(InputError, match="for one person"):
        command("predict", tiny_run.run.model, "--table", table, "--page", page)
    rows = predicted(tiny_run.run.model, "--table", table, "--subject", name, "--page", page)
    html = (page / "page.html").read_text()
    assert len(rows) == len(course)
    assert name not in html
    for text in ("&lt;b&gt;Ann", "For research use only", "survival curve", "Over the visits"):
        assert text in html
    last = answers["diagnosis"][course.index[-1]]
    assert re.search(rf"<td>AD</td><td class=\"number\"><strong>{last:.0%}", html)
    image = nib.load(page / "attribution_diagnosis_mri.nii.gz")
    np.testing.assert_allclose(image.affine, grid(8)[1])
    assert image.get_fdata().any()
    assert not (page / "attribution_amyloid_pet.nii.gz").exists()
    with pytest.raises(InputError, match="in use"):
        command("predict", tiny_run.run.model, *options(course.iloc[0]), "--page", page)


def test_a_copy_predicts_in_a_new_process_without_ray(tiny_run, answers, course, tmp_path):
    shutil.copytree(tiny_run.run.model, tmp_path / "model")
    script = "import sys; sys.modules['ray'] = None; from cingulum.cli.main import main; main()"
    words = ["predict", "model", *map(str, options(course.iloc[0], *WITH_PET))]
    done = subprocess.run(
        [sys.executable, "-c", script, *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    value = float(done.stdout.splitlines()[1].split(",")[1])
    assert value == pytest.approx(answers["diagnosis"][course.index[0]], abs=1e-6)
    assert "synthetic data" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_pretrained_encoders_only_embed(tiny_run, course):
    visit = cingulum.Visit(**course.iloc[0][["mri", "mask"]])
    assert cingulum.embed(tiny_run.run.encoders, visit)["mri_features"][0].std() > 0.5
    with pytest.raises(InputError, match="pretrained only"):
        cingulum.predict(tiny_run.run.encoders, visit)
