"""What harmonisation removes and keeps on the synthetic cohort, and what it costs at 1 mm."""

import time
import tracemalloc
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import balanced_accuracy_score
from tests.support.synthetic import COHORT, EFFECTS, planted_effect, ridge, site_accuracy, voxels

from benchmarks.case import Case
from benchmarks.synthetic import SETTINGS, preprocessed, scratch_workspace
from cingulum.harmonize.settings import HarmoniseSettings
from cingulum.imaging.template import template_mask
from cingulum.records.visits import MODALITIES
from cingulum.store.volumes import encode_volume
from cingulum.workflows.harmonisation import fit_harmoniser

_VARIANTS = {
    "tracer scales only": HarmoniseSettings(histogram=False, combat=False),
    "no ComBat": HarmoniseSettings(combat=False),
    "no histogram matching": HarmoniseSettings(histogram=False),
    "default": HarmoniseSettings(),
    "disease not protected": HarmoniseSettings(protect_disease=False),
    "as published": HarmoniseSettings(protect_disease=False, histogram_pet=True),
}


def cases() -> Iterator[Case]:
    yield from _on_synthetic_cohort()
    for people in (40, 80):
        yield from _at_1_mm(people)


def _on_synthetic_cohort() -> Iterator[Case]:
    """Fit on three quarters of the people, and measure on the rest."""
    workspace, visits = preprocessed()
    train = set(visits["person"][visits.index // SETTINGS.sites % 4 != 0])
    planted: dict[str, float] = {}  # within sites, in the first variant
    for variant, settings in _VARIANTS.items():
        harmonised = fit_harmoniser(workspace, visits, train, [COHORT], settings, (), map)
        for modality in MODALITIES:
            name = f"harmonisation, synthetic, {variant}: {modality.upper()}"
            scans, features = voxels(workspace, visits, modality, harmonised)
            held = ~scans["person"].isin(train).to_numpy()
            views = {"site": features[:, features.any(0)]}
            if modality == "mri":
                views["site, inside every mask"] = features[:, features.all(0)]
            for view, x in views.items():
                guesses = ridge().fit(x[~held], scans["site"][~held]).predict(x[held])
                accuracy = balanced_accuracy_score(scans["site"][held], guesses)
                among = site_accuracy(scans[held], x[held])
                note = f"chance 0.25; {among:.2f} for a probe trained among the held-out people"
                yield Case(f"{name} {view}", accuracy, None, None, None, "balanced accuracy", note)
            for region in (r for r, (m, _) in EFFECTS.items() if m == modality):
                measure = scans[held], features[held], region, SETTINGS.voxel_mm
                within = planted_effect(*measure, within_sites=True)
                before = planted.setdefault(region, within)
                across = planted_effect(*measure, within_sites=False) / before
                target = 0.9 if variant == "default" else None
                note = f"{within / before:.2f} within sites"
                yield Case(f"{name} {region}", across, 1.0, across, target, "share kept", note)


def _at_1_mm(people: int) -> Iterator[Case]:
    """Noise in the template's mask, from four scanners. Only the size matters here."""
    workspace, rng, mask = scratch_workspace(), np.random.default_rng(0), template_mask(1.0)
    names = [str(index) for index in range(people)]
    for name in names:
        volume = mask * rng.standard_normal(mask.shape, np.float32)
        workspace.write(name, encode_volume(volume))
    sites = [f"site-{index % 4}" for index in range(people)]
    visits = pd.DataFrame({"person": names, "mri_volume": names, "site": sites, "scanner": sites})
    visits = visits.assign(cohort=COHORT.name, pet_volume=None, age=rng.uniform(55, 90, people))
    visits["sex"] = rng.choice(["F", "M"], people)
    visits["diagnosis"] = rng.choice(["CN", "MCI", "AD"], people)

    tracemalloc.start()
    start = time.process_time()
    harmonised = fit_harmoniser(workspace, visits, names, [COHORT], HarmoniseSettings(), (), map)
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    name = f"harmonisation, 1 mm, {people} people"
    size = len(harmonised.harmoniser.to_bytes()) / 1e6
    note = f"NumPy's peak {peak:.0f} MB; the harmoniser has {size:.0f} MB"
    yield Case(f"{name}: the whole stage", seconds, None, None, None, "CPU s", note)

    volumes = torch.tensor(volume).repeat(4, 1, 1, 1)
    start = time.process_time()
    harmonised.harmoniser("mri", volumes, torch.tensor(harmonised.rows["mri"][:4]))
    seconds = (time.process_time() - start) / len(volumes)
    yield Case(f"{name}: apply to an MRI", seconds, None, None, None, "CPU s")
