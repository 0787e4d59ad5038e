import shutil
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import torch

import cingulum
from cingulum.imaging.template import grid, region_mask
from cingulum.inference.model import Model
from cingulum.records.errors import InputError, Refusal
from cingulum.store.workspace import Workspace
from cingulum.workflows.model_writing import save_model
from support.predicting import command, options, predicted, saved, scanned
from support.registry import ADNI_IDS, Desk
from support.untrained import SMALL, untrained_model

FREE = {"share_models": True}


@pytest.fixture(scope="module")
def row(tiny_run):
    return scanned(tiny_run).dropna(subset="pet").iloc[0]


def test_an_export_names_no_person_and_no_path(tiny_run, tmp_path):
    out = Path(command("export", tiny_run.run.model, "--out", tmp_path / "out").strip())
    assert {path.suffix for path in out.iterdir()} == {".json", ".safetensors", ".md"}
    for path in out.iterdir():
        assert path.read_bytes() == Path(tiny_run.run.model, path.name).read_bytes()
        for secret in (*scanned(tiny_run)["subject"], str(tiny_run.workspace.parent)):
            assert secret.encode() not in path.read_bytes()
    card = (out / "MODEL_CARD.md").read_text()
    for text in ("research use only", "synthetic data", "licence open", "| auc |", "with MCI"):
        assert text in card
    with pytest.raises(InputError, match="in use"):
        command("export", tiny_run.run.model, "--out", out)


def test_a_reference_mask_travels_with_the_model(tiny_run, row, tmp_path):
    mask = tmp_path / "private" / "pons.nii"
    mask.parent.mkdir()
    image = nib.Nifti1Image(region_mask("pons", 4).astype(np.uint8), grid(4)[1])
    image.header["descrip"] = b"/private/place"
    nib.save(image, mask)
    model = Model.load(Workspace(tiny_run.run.model))
    settings = model.description.preprocess.model_copy(update={"reference_mask": str(mask)})
    description = model.description.model_copy(update={"preprocess": settings})
    save_model(
        replace(model, description=description, harmoniser=type(model.harmoniser)()),
        Workspace(str(tmp_path / "m")),
    )
    files = dict(row[["mri", "mask", "pet", "tracer"]])
    cingulum.prepare_files(str(tmp_path / "prepared"), **files, settings=settings)
    shutil.rmtree(mask.parent)

    out = Path(cingulum.export_model(tmp_path / "m", tmp_path / "out"))
    shutil.rmtree(tmp_path / "m")
    assert not any(b"private" in path.read_bytes() for path in out.iterdir())
    assert nib.load(out / "reference_mask.nii.gz").header["descrip"] == b""
    expected = nib.load(tmp_path / "prepared/pet.nii.gz").get_fdata()
    pet = cingulum.encoder_input(out, cingulum.Visit(**files))["pet"][0]
    np.testing.assert_allclose(pet, expected, rtol=1e-3, atol=1e-6)


def test_the_gate_stands_before_a_model_in_a_workspace(row, tmp_path, monkeypatch):
    desk = Desk(tmp_path, monkeypatch)
    desk.add("adni", "adni", ADNI_IDS)
    grant = desk.grant("adni", "--no-share-models")
    model = untrained_model(desk.result("adni")[0].folder.path("model"), 8, **SMALL)
    link, project = tmp_path / "link", ("--project", "memory")
    link.symlink_to(model)
    export = ("export", link, "--out", tmp_path / "out", *project)
    predict = ("predict", link, *options(row), *project)
    embed = ("embed", model, "--table", "visits.csv", "--out", tmp_path / "f.parquet", *project)

    assert "forbids sharing models" in desk.fails(*export)
    assert "no project was named" in desk.fails(*predict[:-2])
    assert desk.run(*predict).stdout.startswith("subject,dx,")
    desk.run("licence", "revoke", grant)
    for words in (export, predict, embed):
        assert "was revoked" in desk.fails(*words)
    with pytest.raises(Refusal, match="was revoked"):
        cingulum.load_encoder(model, project="memory")
    assert not (tmp_path / "out").exists()

    desk.grant("adni", "--share-models")
    desk.run(*export)
    cingulum.withdraw_participant("adni", ADNI_IDS[0])
    for words in (("export", model, "--out", tmp_path / "again", *project), predict, embed):
        assert "withdrew" in desk.fails(*words)


def test_a_copy_is_held_to_its_recorded_terms(row, tmp_path):
    model = untrained_model(tmp_path / "m", 8, **SMALL)
    with pytest.raises(Refusal, match="do not allow sharing"):
        command("export", model, "--out", tmp_path / "out")
    with pytest.raises(Refusal, match="do not allow commercial use"):
        command("predict", model, *options(row), "--purpose", "commercial")


def test_an_ensemble_answers_with_the_mean_of_its_models(row, tmp_path):
    folds = [untrained_model(tmp_path / str(n), 8, seed=n, terms=FREE, **SMALL) for n in range(2)]
    out = tmp_path / "out"
    command("export", *folds, "--out", out)
    one, other, both = (predicted(model, *options(row))["dx"][0] for model in (*folds, out))
    assert abs(one - other) > 1e-3
    assert both == pytest.approx((one + other) / 2)
    with pytest.raises(InputError, match="cannot be combined"):
        cingulum.load_encoder(out)
    shutil.rmtree(out / "model-1")
    with pytest.raises(InputError, match="holds 1 models, but its ensemble has 2"):
        command("predict", out, *options(row))


def test_unlike_or_repeated_models_make_no_ensemble(tmp_path):
    coarse, fine = (untrained_model(tmp_path / str(mm), mm, terms=FREE, **SMALL) for mm in (8, 6))
    with pytest.raises(InputError, match="differ in their preprocessing"):
        cingulum.export_model([coarse, fine], tmp_path / "out")
    with pytest.raises(InputError, match="repeats another"):
        cingulum.export_model([coarse, coarse], tmp_path / "out")


def test_embed_and_the_plain_encoder_give_the_features_that_the_heads_read(tiny_run, row, tmp_path):
    lost = {"subject": "lost", "mri": "absent.nii", "pet": None}
    rows = pd.DataFrame([dict(row), dict(row) | lost])
    out, table = tmp_path / "features.parquet", saved(rows, tmp_path)
    command("embed", tiny_run.run.model, "--table", table, "--out", out)
    stored = pd.read_parquet(out)
    assert stored.attrs["format"] == 1
    assert "does not exist" in stored["problem"][1]
    assert stored["mri_features"][1] is None

    visit = cingulum.Visit(**row[["mri", "mask", "pet", "tracer", "age", "sex", "scanner"]])
    for modality, volumes in cingulum.encoder_input(tiny_run.run.model, visit).items():
        encoder = cingulum.load_encoder(tiny_run.run.model, modality)
        with torch.no_grad():
            features = encoder(torch.cat([volumes, 2 * volumes]))
        np.testing.assert_allclose(features[0], stored[f"{modality}_features"][0], atol=1e-4)
        assert all(modality in name for name in encoder.state_dict())
    with pytest.raises(InputError, match="exists"):
        command("embed", tiny_run.run.model, "--table", table, "--out", table)


def test_onnxruntime_agrees_with_torch(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    # At 6 mm the last map does not divide evenly into the pooling's cells.
    folder = untrained_model(tmp_path / "m", 6, modalities=("mri",), terms=FREE, **SMALL)
    model = Model.load(Workspace(str(folder)))
    model.predictor.encoders.mean_volume("mri").normal_()
    model.save(Workspace(str(folder)))
    command("export", folder, "--out", tmp_path / "out", "--onnx")
    graph, volumes = (tmp_path / "out/mri_encoder.onnx").read_bytes(), torch.randn(3, *grid(6)[0])
    (features,) = runtime.InferenceSession(graph).run(None, {"volumes": volumes.numpy()})
    with torch.no_grad():
        np.testing.assert_allclose(features, model.predictor.encoders("mri", volumes), atol=1e-4)
    assert b".py" not in graph
