import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

from cingulum.cohorts.read import read_cohort
from cingulum.cohorts.synthetic.settings import SyntheticSettings
from cingulum.harmonize.settings import HarmoniseSettings
from cingulum.store.workspace import Workspace
from cingulum.workflows.harmonisation import fit_harmoniser
from cingulum.workflows.synthesis import synthesise
from support.synthetic import COHORT, EFFECTS, first_visits, planted_effect, ridge, voxels


def test_writes_a_table_that_reads_as_a_download_and_only_once(tmp_path):
    workspace, settings = Workspace.open(tmp_path), SyntheticSettings(subjects=6)
    uri = synthesise(workspace, "demo", settings, map)
    table, truth = pd.read_csv(uri), pd.read_csv(uri.replace("visits.csv", "truth.csv"))
    pd.testing.assert_frame_equal(table[["subject", "days"]], truth[["subject", "days"]])
    reading = read_cohort("demo", uri)
    assert reading.left_out.empty and len(reading.visits) == len(table)
    assert reading.visits["amyloid"].count() == reading.visits["pet"].count() > 0
    assert table["tracer"].nunique() > 1 and table["mri"].isna().any()
    assert synthesise(workspace, "demo", settings, None) == uri


def test_an_interrupted_run_shows_no_table_and_is_continued(tmp_path):
    def failing(function, items):
        yield function(items[0])
        raise KeyboardInterrupt

    settings, broken, whole = SyntheticSettings(subjects=2), tmp_path / "a", tmp_path / "b"
    with pytest.raises(KeyboardInterrupt):
        synthesise(Workspace.open(broken), "demo", settings, failing)
    assert not list(broken.rglob("visits.csv"))
    written = {path: path.stat().st_ino for path in broken.rglob("*.nii.gz")}
    contents = []
    for folder in (broken, whole):
        workspace = Workspace.open(folder)
        synthesise(workspace, "demo", settings, map)
        contents.append({name: workspace.read(name) for name in workspace.files()})
    assert contents[0] == contents[1]
    assert written and all(path.stat().st_ino == inode for path, inode in written.items())


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    workspace = Workspace.open(tmp_path_factory.mktemp("synthetic"))
    return workspace, first_visits(workspace, SyntheticSettings(subjects=108, sites=3))


def test_preprocessing_accepts_the_scans_and_finds_the_cohorts_suvr(prepared):
    _, visits = prepared
    assert visits["mri_volume"].notna().all()
    assert visits["pet_volume"].count() == visits["pet"].count()
    assert (visits["measured_suvr"] / visits["suvr"] - 1).abs().mean() < 0.06


@pytest.mark.parametrize("modality", ["mri", "pet"])
def test_harmonisation_hides_the_site_and_keeps_the_disease(prepared, modality):
    workspace, visits = prepared
    train = set(visits["person"][:72])
    accuracy, effects = [], []
    for settings in (HarmoniseSettings(histogram=False, combat=False), HarmoniseSettings()):
        harmonised = fit_harmoniser(workspace, visits, train, [COHORT], settings, (), map)
        scans, x = voxels(workspace, visits, modality, harmonised)
        held, inner = ~scans["person"].isin(train).to_numpy(), x[:, x.all(0)]
        guesses = ridge().fit(inner[~held], scans["site"][~held]).predict(inner[held])
        accuracy.append(balanced_accuracy_score(scans["site"][held], guesses))
        regions = [region for region, (its, _) in EFFECTS.items() if its == modality]
        effects.append({r: planted_effect(scans, x, r, 6, not effects) for r in regions})
    assert accuracy[0] > 0.85 and accuracy[1] < 0.55
    for region, planted in effects[0].items():
        assert (planted > 0) == (region == "amyloid")
        assert effects[1][region] / planted > 0.9


def test_clinical_columns_follow_the_disease_and_change_nothing_else(tmp_path):
    workspace, settings = Workspace.open(tmp_path), SyntheticSettings(subjects=16, voxel_mm=8)
    plain = pd.read_csv(synthesise(workspace, "demo", settings, map), dtype=str)
    uri = synthesise(workspace, "demo", settings.model_copy(update={"clinical": True}), None)
    assert pd.read_csv(uri, dtype=str)[plain.columns].equals(plain)
    means = pd.read_csv(uri).groupby("diagnosis").mean(numeric_only=True)
    rise = means.loc["AD"] - means.loc["CN"]
    assert rise["hippocampus"] < 0 and rise["adas13"] > 15
    assert (rise[["ventricles_icv", "apoe4", "tau", "neurodegeneration"]] > 0).all()
