"""What is measured on the people that training never saw.

Each figure is an array: its value, then its value in each bootstrap resample. The resamples are the
same for every variant and seed, so differences between variants are paired.
"""

from collections.abc import Iterable
from contextlib import closing

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cingulum.inference.fitting import head_outputs
from cingulum.inference.model import Model
from cingulum.learning.features import VisitFeatures
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.passes import infer
from cingulum.learning.views import MRI, PET, Views, scans_present
from cingulum.metrics.calibration import ece
from cingulum.metrics.classification import auc, balanced_accuracy
from cingulum.metrics.reliability import icc31, srm
from cingulum.metrics.survival import c_index
from cingulum.metrics.weights import mean
from cingulum.workflows.stages import Stages

Figures = dict[str, np.ndarray]
_RESAMPLES = 1000
_TOP = 10
_AT_ONCE = 32


def resamples(people: Iterable[str]) -> np.ndarray:
    """Return [people, 1 + resamples]: how often each is drawn. Column 0 is everyone once.

    It is a Poisson bootstrap, so that a person has the same draws in every split that tests them.
    """
    generators = (np.random.default_rng(list(person.encode())) for person in people)
    return np.array([[1.0, *generator.poisson(size=_RESAMPLES)] for generator in generators])


def features_of(stages: Stages, encoders: Encoders, rows: np.ndarray) -> VisitFeatures:
    testing = stages.experiment.testing
    views, feed = Views.of(rows, scans_present(testing.visits)), stages.feed(testing)
    with closing(feed.stream(views.pieces(_AT_ONCE))) as batches:
        features = infer(encoders.to(feed.ranks.device).eval(), feed, batches, _AT_ONCE)
    return VisitFeatures.of(features.cpu(), views)


@torch.no_grad()
def of_pretraining(stages: Stages) -> Figures:
    """Retrieval of a person's PET from their MRI, and a fresh site probe, on frozen encoders."""
    encoders = Model.load(stages.experiment.results["pretrain"].folder / "model").predictor.encoders
    visits = stages.experiment.testing.visits
    first = np.flatnonzero((visits["split"] == "test") & ~visits["person"].duplicated())
    seen = features_of(stages, encoders, first)
    both = seen.features[seen.present.all(dim=1)]
    mri, pet = (encoders.cpu().embed(both[:, m], np.full(len(both), m)) for m in (MRI, PET))
    similarity = mri @ pet.T
    found = (similarity > similarity.diagonal()[:, None]).sum(dim=1) < _TOP

    paired = visits["person"].iloc[first[seen.present.all(dim=1).numpy()]]

    has_mri = seen.present[:, MRI].numpy()
    scans, features = visits.iloc[first[has_mri]], seen.features[has_mri, MRI]
    embeddings = encoders.embed(features, np.full(len(features), MRI))
    return {
        "retrieval": mean(resamples(paired), found.numpy().astype(float)),
        "site_features": _site_probe(features, scans),
        "site_embeddings": _site_probe(embeddings, scans),
    }


def of_model(stages: Stages) -> Figures:
    """Discrimination, calibration and reliability of the fine-tuned model."""
    model = Model.load(stages.experiment.results["finetune"].folder / "model")
    visits, description = stages.experiment.testing.visits, model.description
    seen = features_of(stages, model.predictor.encoders, np.arange(len(visits)))
    scanned, mri_alone = (
        head_outputs(model.predictor.cpu(), description.covariates, features, visits)
        for features in (seen, seen.without(PET))
    )
    has_mri, has_pet = seen.present.numpy().T
    held = (visits["split"] == "test").to_numpy(dtype=bool)
    diagnosis, conversion, amyloid = description.heads

    def index(head: object, among: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = head.target.index_rows(visits)
        rows = rows[among[rows]]
        return rows, resamples(visits["person"].iloc[rows]), head.target.values(visits)[rows]

    figures = {}
    for name, head, outputs, among in (
        ("auc", diagnosis, scanned[0], held),
        ("auc_mri", diagnosis, mri_alone[0], held & has_mri),
        ("auc_unseen", diagnosis, scanned[0], ~held),
        ("auc_amyloid", amyloid, mri_alone[2], held),
    ):
        rows, weights, values = index(head, among)
        chances = head.probabilities(outputs[rows], has_pet[rows])[:, 1]
        figures[name] = auc(weights, values[:, 0] == 1, chances)
    rows, weights, values = index(conversion, held)
    figures["c_index"] = c_index(weights, values[:, 0], values[:, 1] == 1, scanned[1][rows, 0])

    for name, outputs, among, pet in (
        ("mri", mri_alone[0], held & has_mri, False),
        ("pet", scanned[0], held & has_pet, True),
    ):
        rows, weights, values = index(diagnosis, among)
        calibrated = diagnosis.probabilities(outputs[rows], np.full(len(rows), pet))[:, 1]
        figures[f"ece_{name}"] = ece(weights, values[:, 0] == 1, calibrated)
        raw = expit(np.diff(outputs[rows])[:, 0])
        figures[f"ece_{name}_off"] = ece(weights, values[:, 0] == 1, raw)

    scans = visits.assign(logit=np.diff(mri_alone[0])[:, 0])[held & has_mri]
    return figures | _reliability(scans)


def _site_probe(inputs: torch.Tensor, scans: pd.DataFrame) -> np.ndarray:
    """Return the balanced accuracy of a ridge classifier, cross-validated among these people."""
    sites, names = pd.factorize(scans["site"])
    probe = RidgeClassifierCV(np.logspace(-1, 5, 7), class_weight="balanced")
    guess = cross_val_predict(make_pipeline(StandardScaler(), probe), inputs.numpy(), sites)
    return balanced_accuracy(resamples(scans["person"]), sites, guess, classes=len(names))


def _reliability(scans: pd.DataFrame) -> Figures:
    """ICC(3,1) of the MRI-only logit on rescans, and SRM of its yearly change in MCI and AD."""
    days = scans.groupby(["person", "days"])["logit"].agg(list)
    rescans = days[days.map(len) > 1].groupby("person").first()
    people = scans.drop_duplicates(["person", "days"]).groupby("person")
    first, last = people.first(), people.last()
    followed = (last["days"] - first["days"] >= 180) & first["diagnosis"].isin(("MCI", "AD"))
    change = ((last["logit"] - first["logit"]) / (last["days"] - first["days"]) * 365.25)[followed]
    return {
        "icc": icc31(resamples(rescans.index), np.array([pair[:2] for pair in rescans])),
        "srm": srm(resamples(change.index), change.to_numpy(dtype=float)),
    }
