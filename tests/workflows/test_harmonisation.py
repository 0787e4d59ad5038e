"""The whole stage, on small volumes with plain scanner effects."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch

from cingulum.harmonize.harmoniser import Harmoniser
from cingulum.harmonize.histogram import landmarks
from cingulum.harmonize.settings import HarmoniseSettings
from cingulum.records.errors import InputError, StorageError
from cingulum.store.volumes import encode_volume
from cingulum.store.workspace import Workspace
from cingulum.workflows.harmonisation import fit_harmoniser
from support.combat import by_neurocombat
from support.synthetic import COHORT, voxels

SHAPE = (6, 7, 6)


@pytest.fixture
def workspace(tmp_path):
    return Workspace.open(tmp_path)


def cohort(workspace, sizes):
    """`sizes` gives each scanner's numbers of training and of test people."""
    rng, rows = np.random.default_rng(0), []
    for scanner, (train, test) in sizes.items():
        shift, scale = rng.normal(0, 0.5, SHAPE), rng.uniform(0.1, 0.3)
        for index in range(train + test):
            person = f"{'train' if index < train else 'test'}-{scanner}{index}"
            row = {"cohort": COHORT.name, "person": person, "days": 0.0, "tracer": "florbetapir"}
            row |= {"site": scanner, "scanner": scanner, "pet_scanner": scanner}
            row |= {"age": rng.uniform(60, 90), "sex": "FM"[index % 2], "amyloid": index // 2 % 2}
            row["diagnosis"] = ("CN", "MCI", "AD")[index % 3]
            for modality in ("mri", "pet"):
                volume = 3 + row["age"] / 50 + shift + scale * rng.normal(size=SHAPE)
                volume[0] = 0
                row[f"{modality}_volume"] = name = f"volumes/{person}-{modality}"
                workspace.write(name, encode_volume(volume))
            rows.append(row)
    return pd.DataFrame(rows)


def fit(workspace, visits, targets=(), mapper=map, ref=COHORT, standard_suvr=True, **settings):
    train = [person for person in visits["person"] if person.startswith("train")]
    settings = HarmoniseSettings(**settings)
    return fit_harmoniser(
        workspace, visits, train, [ref], settings, targets, mapper, standard_suvr=standard_suvr
    )


def output(workspace, visits, harmonised=None, modality="mri"):
    return voxels(workspace, visits, modality, harmonised)[1]


def is_test(visits):
    return visits["person"].str.startswith("test").to_numpy()


def pickling_map(function, items):
    return map(*pickle.loads(pickle.dumps((function, items))))


TWO = {"A": (12, 3), "B": (14, 3)}


def test_in_its_standard_form_it_is_neurocombat_and_the_background_stays_zero(workspace):
    visits = cohort(workspace, {"A": (40, 0), "B": (12, 0)})
    harmonised = fit(workspace, visits, mapper=pickling_map, histogram=False, protect_disease=False)
    before, after = output(workspace, visits), output(workspace, visits, harmonised)
    brain = before.all(0)
    covariates = np.column_stack([visits["age"], visits["sex"] == "M"])
    expected = by_neurocombat(before[:, brain], visits["scanner"].to_numpy(), covariates)
    np.testing.assert_allclose(after[:, brain], expected, atol=2e-3)  # float16 parameters
    assert not after[:, ~brain].any()


def test_a_persons_own_background_stays_zero_after_every_step(workspace):
    visits = cohort(workspace, TWO)
    visits.loc[visits["scanner"] == "A", "tracer"] = "pib"
    harmonised = fit(workspace, visits, histogram_pet=True)
    volumes = torch.rand(2, *SHAPE, generator=torch.Generator().manual_seed(0)).round() * 4
    for modality, rows in harmonised.rows.items():
        given = volumes.clone()
        after = harmonised.harmoniser(modality, given, torch.tensor(rows[:2]))
        assert torch.equal(after == 0, volumes == 0) and torch.equal(given, volumes)
        with torch.autocast("cpu", torch.bfloat16):
            assert torch.equal(
                harmonised.harmoniser(modality, given, torch.tensor(rows[:2])), after
            )


def test_everything_off_is_the_identity(workspace):
    visits = cohort(workspace, TWO)
    harmonised = fit(
        workspace, visits, mapper=None, tracer_scales=False, histogram=False, combat=False
    )
    for modality in ("mri", "pet"):
        after = output(workspace, visits, harmonised, modality)
        np.testing.assert_array_equal(after, output(workspace, visits, None, modality))


def test_nothing_about_test_people_reaches_the_fit(workspace, tmp_path):
    visits = cohort(workspace, TWO)
    first = fit(workspace, visits)
    alone = Workspace.open(tmp_path / "alone")
    second = fit(alone, cohort(alone, TWO)[~is_test(visits)])
    assert second.result.key == first.result.key
    assert second.harmoniser.to_bytes() == first.harmoniser.to_bytes()
    assert first.result.lineage().people == {
        "harmonisation": tuple(sorted(visits["person"][~is_test(visits)]))
    }
    assert b"train-" not in first.harmoniser.to_bytes()


def test_labels_and_targets_of_test_people_change_nothing(workspace):
    visits = cohort(workspace, TWO)
    first = fit(workspace, visits, targets=["age"])
    changed = visits.copy()
    changed.loc[is_test(visits), ["age", "diagnosis", "amyloid"]] = 20.0, "AD", 1
    second = fit(workspace, changed, ["age"], None, COHORT.model_copy(update={"version": "2"}))
    assert second.result.key == first.result.key
    for modality in ("mri", "pet"):
        np.testing.assert_array_equal(second.rows[modality], first.rows[modality])
    assert (fit(workspace, changed).rows["mri"] != fit(workspace, visits).rows["mri"]).any()


def test_a_saved_harmoniser_gives_the_same_without_labels_or_a_workspace(workspace):
    visits = cohort(workspace, TWO)
    harmonised = fit(workspace, visits)
    loaded = pickle.loads(pickle.dumps(Harmoniser.from_bytes(harmonised.harmoniser.to_bytes())))
    volume = torch.tensor(output(workspace, visits)[20]).float().view(1, *SHAPE)
    scan = visits.loc[[20], ["scanner", "age", "sex"]]
    rows, flags = loaded.rows("mri", scan, landmarks(volume.numpy())[None])
    expected = output(workspace, visits, harmonised)[20]
    np.testing.assert_allclose(loaded("mri", volume, torch.tensor(rows)).ravel(), expected, 1e-6)
    assert flags == [""]
    assert (
        "no age"
        in loaded.rows("mri", scan[["scanner", "sex"]], landmarks(volume.numpy())[None])[1][0]
    )
    with pytest.raises(InputError, match="voxel size"):
        loaded("mri", volume[:, 1:], torch.tensor(rows))
    with pytest.raises(InputError, match="F or M"):
        loaded.rows("pet", scan.assign(sex="2", tracer="AV-45"))


def test_a_damaged_or_newer_file_is_refused():
    data = Harmoniser().to_bytes()
    for bad in (data[:-5], data.replace(b'"format":1', b'"format":2')):
        with pytest.raises(StorageError, match="newer Cingulum"):
            Harmoniser.from_bytes(bad)


def test_later_visits_reuse_the_first_histogram_map_and_do_not_enter_the_fit(workspace):
    visits = cohort(workspace, TWO)
    workspace.write("later", encode_volume(np.random.default_rng(1).uniform(1, 9, SHAPE)))
    later = visits[:1].assign(days=400.0, mri_volume="later", pet_volume=None)
    harmonised = fit(workspace, pd.concat([later, visits]))
    np.testing.assert_array_equal(harmonised.rows["mri"][0], harmonised.rows["mri"][1])
    assert harmonised.result.key == fit(workspace, visits).result.key
    moved = fit(workspace, pd.concat([later.assign(scanner="B"), visits]), combat=False)
    assert (moved.rows["mri"][0] != moved.rows["mri"][1]).any()


def test_small_scanners_are_pooled_or_shifted_only_and_the_notes_say_which(workspace):
    visits = cohort(workspace, TWO | {"C": (6, 0), "D": (3, 0), "E": (3, 0)})
    harmonised = fit(workspace, visits, histogram=False)
    change = output(workspace, visits, harmonised) - output(workspace, visits)
    for scanners, alike in ((["A"], False), (["C"], True), (["D", "E"], True)):
        assert (np.ptp(change[visits["scanner"].isin(scanners)], axis=0).max() < 1e-5) == alike
    notes = [note for note in harmonised.notes if "MRI" in note]
    assert len(notes) == 2
    assert "only the mean" in notes[0] and notes[0].endswith(": synthetic/C.")
    assert "pools" in notes[1] and notes[1].endswith(": synthetic/D, synthetic/E.")
    lone = fit(workspace, visits[visits["scanner"] != "E"])
    assert "too few" in lone.flags["mri"][-1]


def test_one_scanner_switches_combat_off(workspace):
    visits = cohort(workspace, {"A": (12, 2)})
    harmonised = fit(workspace, visits, histogram=False)
    np.testing.assert_array_equal(output(workspace, visits, harmonised), output(workspace, visits))
    assert "ComBat is off for MRI: all training scans come from one scanner." in harmonised.notes


def test_disease_that_follows_the_scanner_is_not_removed(workspace):
    visits = cohort(workspace, TWO)
    visits["diagnosis"] = visits["scanner"].map({"A": "CN", "B": "AD"})
    harmonised = fit(workspace, visits, histogram=False)
    np.testing.assert_array_equal(output(workspace, visits, harmonised), output(workspace, visits))
    assert "diagnosis AD follows the scanner" in harmonised.notes[0]
    visits.loc[0, "diagnosis"] = "AD"
    assert "imprecise" in fit(workspace, visits).notes[0]


def test_missing_labels_and_covariates_are_borne_and_noted(workspace):
    visits = cohort(workspace, TWO).drop(columns="amyloid").assign(diagnosis=pd.NA, age=np.nan)
    harmonised = fit(workspace, visits.assign(sex=pd.NA))
    after = output(workspace, visits, harmonised, "pet")
    assert np.abs(after[:15].mean(0) - after[15:].mean(0)).mean() < 0.1
    assert any("26 of 26 training scans have no amyloid status" in n for n in harmonised.notes)


@pytest.mark.parametrize("trained", [TWO, {"A": (20, 3)}])
def test_an_unseen_scanner_is_left_alone_unless_adapted_without_labels(workspace, trained):
    visits = cohort(workspace, trained | {"N": (0, 20)})
    new = (visits["scanner"] == "N").to_numpy()
    before, plain = output(workspace, visits), fit(workspace, visits, histogram=False)
    unadapted = output(workspace, visits, plain)
    np.testing.assert_array_equal(unadapted[new], before[new])
    assert ["unseen" in flag for flag in plain.flags["mri"]] == new.tolist()
    assert any(note.startswith("20 MRI scans") for note in plain.notes) and not plain.adapted

    adapted = fit(workspace, visits, histogram=False, adapt_unseen=True)
    after = output(workspace, visits, adapted)
    np.testing.assert_allclose(after[~new], unadapted[~new], atol=1e-5)
    gaps = [np.abs(x[new].mean(0) - x[~new].mean(0)).mean() for x in (before, after)]
    assert gaps[1] < 0.25 * gaps[0]
    assert set(adapted.adapted) == set(visits["person"][new])
    assert "adapted" in adapted.flags["mri"][-1]
    visits.loc[new, ["diagnosis", "amyloid"]] = "AD", 1
    assert fit(workspace, visits, histogram=False, adapt_unseen=True).result == adapted.result


def test_two_cohorts_scanners_of_one_name_are_two_scanners(workspace):
    visits = cohort(workspace, TWO)
    visits = visits.assign(cohort=visits["scanner"], scanner="1")
    harmoniser = fit(workspace, visits, histogram=False).harmoniser
    named, _ = harmoniser.rows("mri", pd.DataFrame({"scanner": ["A/1", "B/1"]}))
    assert (named[0] != named[1]).any()
    with pytest.raises(InputError, match="A/1 or B/1"):
        harmoniser.rows("mri", pd.DataFrame({"scanner": ["1"]}))
    assert "unseen" in harmoniser.rows("mri", visits[:1].assign(cohort="C"))[1][0]


def test_tracers_go_onto_the_commonest_ones_scale(workspace):
    visits = cohort(workspace, TWO).assign(tracer="florbetaben")
    visits.loc[0, "tracer"] = "flutemetamol"
    before = output(workspace, visits, None, "pet")
    after = output(workspace, visits, fit(workspace, visits, combat=False), "pet")
    np.testing.assert_array_equal(after[1:], before[1:])
    brain = before[0] != 0
    centiloid = 121.42 * before[0, brain] - 121.16
    np.testing.assert_allclose(153.4 * after[0, brain] - 154.9, centiloid, atol=1e-3)


@pytest.mark.parametrize("row", [0, 14], ids=["training", "test"])
@pytest.mark.parametrize(
    ("tracers", "options", "message"),
    [
        (("flortaucipir", "mk6240"), {}, "no published map"),
        (("pib", "fdg"), {"tracer_scales": False}, "different things"),
        (("pib", "florbetapir"), {"standard_suvr": False}, "whole cerebellum"),
    ],
)
def test_tracers_that_cannot_be_mixed_are_refused(workspace, row, tracers, options, message):
    visits = cohort(workspace, TWO).assign(tracer=tracers[0])
    harmoniser = fit(workspace, visits, **options).harmoniser
    visits.loc[row, "tracer"] = tracers[1]
    with pytest.raises(InputError, match=message):
        fit(workspace, visits, **options)
    with pytest.raises(InputError, match=message):
        harmoniser.rows("pet", visits)


def test_a_target_that_it_must_read_is_refused(workspace):
    with pytest.raises(InputError, match="predicts `scanner`"):
        fit(workspace, cohort(workspace, TWO), targets=["scanner"])


def test_profiles_show_sites_coming_together_and_a_second_run_does_no_work(workspace):
    visits = cohort(workspace, TWO).assign(pet_volume=None)
    profiles = fit(workspace, visits).profiles
    values = profiles.pivot(index="quantile", columns=["stage", "site"], values="value")
    gaps = {s: (values[s]["A"] - values[s]["B"]).abs().mean() for s in ("before", "after")}
    assert gaps["after"] < 0.5 * gaps["before"] and set(profiles["modality"]) == {"mri"}
    workspace.delete("volumes")
    pd.testing.assert_frame_equal(fit(workspace, visits, mapper=None).profiles, profiles)


def test_works_on_s3(s3_uri, workspace):
    remote = Workspace.open(s3_uri)
    there, here = (fit(place, cohort(place, TWO)) for place in (remote, workspace))
    assert there.harmoniser.to_bytes() == here.harmoniser.to_bytes()
