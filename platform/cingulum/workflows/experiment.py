"""All that the workers need to train and test one model, and the results that they will write."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cingulum.imaging.template import grid
from cingulum.inference.folder import read_description
from cingulum.learning.networks.encoders import SCANNER_COLUMNS
from cingulum.learning.settings import Architecture, NetworkSettings
from cingulum.records.errors import InputError
from cingulum.records.keys import content_key
from cingulum.records.lineage import Lineage
from cingulum.records.mapper import Mapper
from cingulum.records.visits import MODALITIES, Modality
from cingulum.registry.cohorts import table_digest
from cingulum.registry.gate import require
from cingulum.registry.leakage import refuse_duplicates, refuse_leakage
from cingulum.registry.terms import Terms
from cingulum.store.results import Result
from cingulum.workflows.harmonisation import fit_harmoniser
from cingulum.workflows.job import Job
from cingulum.workflows.leakage import refuse_seen_scans
from cingulum.workflows.people import People
from cingulum.workflows.preprocess import Preprocessed
from cingulum.workflows.search.lineage import searched_lineage
from cingulum.workflows.supervision import Supervision, supervise, withhold_labels

TITLES = {"pretrain": "Pretraining", "finetune": "Fine-tuning"}
_VERSION = 2  # Raise it whenever the same inputs would train another model.
_VOLUMES = [f"{modality}_volume" for modality in MODALITIES]


@dataclass(frozen=True)
class Scans:
    """Visits with a usable scan, and each scan's row for the harmoniser."""

    visits: pd.DataFrame
    rows: dict[Modality, np.ndarray]

    def where(self, chosen: pd.Series | np.ndarray) -> "Scans":
        mask = np.asarray(chosen, dtype=bool)
        rows = {modality: rows[mask] for modality, rows in self.rows.items()}
        return Scans(self.visits[mask].reset_index(drop=True), rows)

    @property
    def key(self) -> str:
        digests = [hashlib.sha256(rows.tobytes()).hexdigest() for rows in self.rows.values()]
        return content_key(table_digest(self.visits), digests)


@dataclass(frozen=True)
class Experiment:
    """Training sees `development` alone: the training and validation people.

    Both tables are the same for every method, whichever of their scans it can read.
    """

    job: Job
    development: Scans
    testing: Scans
    harmonised: Result  # holds the harmoniser, which is too large to travel with each experiment
    profiles: pd.DataFrame  # of intensities before and after it, for the quality page
    architecture: Architecture
    supervision: Supervision
    start: Result | None
    results: dict[str, Result]  # of pretrain, finetune and evaluate, as far as the job has them
    terms: dict[str, Terms]  # that each of those inherits
    adapted: frozenset[str]  # test people whose own scans set their scanner's ComBat shift
    notes: list[str]

    @property
    def complete(self) -> bool:
        return all(result.complete for result in self.results.values())

    def stored(self) -> list[object]:
        """Return something that changes whenever a checkpoint or a whole stage is stored."""
        return [(r.complete, r.checkpoints.names()[-1:]) for r in self.results.values()]


def plan_experiment(
    job: Job,
    people: People,
    prepared: Preprocessed,
    start: Result | None,
    mapper: Mapper,
    *,
    tested: bool = True,
) -> Experiment:
    """Harmonise, name each stage's result, and clear it with the licence and leakage checks.

    Unless it is `tested`, the experiment ends with its model.
    """
    workspace, method = prepared.result.workspace, job.method
    refuse_duplicates(prepared.visits)
    visits = withhold_labels(job, _usable(job, prepared.visits))
    training = visits[visits["split"] == "train"]
    supervision = supervise(job, visits)
    harmonised = fit_harmoniser(
        workspace,
        visits,
        set(training["person"]),
        people.cohorts,
        job.harmonise,
        supervision.predicted,
        mapper,
        standard_suvr=_standard_suvr(job),
    )
    scans, developed = Scans(visits, harmonised.rows), visits["split"].isin(("train", "validation"))
    development, testing = scans.where(developed), scans.where(~developed)
    architecture = _architecture(job, training, start)

    validation = visits[visits["split"] == "validation"]
    # The harmoniser may stem from an equal fit on another version of the same cohorts.
    fitted = harmonised.result.lineage().people.get("harmonisation", ())
    lineage = people.lineage("harmonisation", training[training["person"].isin(fitted)])
    lineage |= people.lineage("scoring", visits[visits["person"].isin(harmonised.adapted)])
    earlier, searched = start.lineage() if start else Lineage(), searched_lineage(job, workspace)
    lineage |= earlier | searched_lineage(job, workspace, pretraining=True)
    inputs = [_VERSION, job.seed, harmonised.result.key, development.key, architecture]
    inputs += [supervision.targets, start and start.key]
    inputs += [] if method.ours else [method, supervision.withheld]
    stages: dict[str, tuple[Result, Lineage]] = {}

    def add(stage: str, uses: Lineage, *settings: object) -> None:
        nonlocal lineage
        lineage |= uses
        inputs.extend(settings)
        stages[stage] = Result.of(workspace, stage, inputs, lineage.key), lineage

    if job.pretrain.steps and method.original.pretrains:
        probe = people.lineage(
            "checkpoint choice", validation if supervision.targets else visits[:0]
        )
        seen = pretraining_visits(job, training)
        uses = people.lineage("pretraining", seen[seen["split"] == "train"]) | probe
        if job.pretrain_on:  # The mean volume that the input loses is that of all cohorts.
            uses |= people.lineage("harmonisation", training)
        add("pretrain", uses, method.schedule(job.pretrain), job.pretrain_on)
    if job.until == "evaluate":
        uses = people.lineage("fine-tuning", training) | searched
        uses |= people.lineage("early stopping", validation) | people.lineage(
            "calibration", validation
        )
        add("finetune", uses, method.schedule(job.finetune), supervision.covariates)
        if tested:
            add("evaluate", people.lineage("scoring", testing.visits), testing.key)
    refuse_leakage(lineage, testing.visits["person"])
    refuse_seen_scans(workspace, earlier | searched, testing.visits)

    terms = {
        name: require(workspace, its, job.use, action="run") for name, (_, its) in stages.items()
    }
    for result, its in stages.values():
        result.begin(its)
    return Experiment(
        job,
        development,
        testing,
        harmonised.result,
        harmonised.profiles,
        architecture,
        supervision,
        start,
        {name: result for name, (result, _) in stages.items()},
        terms,
        frozenset(harmonised.adapted),
        [*people.notes, *supervision.notes, *harmonised.notes],
    )


def pretraining_visits(job: Job, visits: pd.DataFrame) -> pd.DataFrame:
    """Take out of the training split the visits of cohorts that `pretrain_on` does not name."""
    if not job.pretrain_on:
        return visits
    named = visits["cohort"].str.casefold().isin([name.casefold() for name in job.pretrain_on])
    training = visits["split"] == "train"
    if visits["person"][training & named].nunique() < 2:
        raise InputError("Fewer than two training people are in the cohorts of `pretrain_on`.")
    return visits.assign(split=visits["split"].mask(training & ~named, "unused"))


def _usable(job: Job, visits: pd.DataFrame) -> pd.DataFrame:
    """Keep the scans of the job's modalities that training has, and the visits that have one."""
    visits = visits.copy()
    training = visits["split"] == "train"
    for modality, column in zip(MODALITIES, _VOLUMES, strict=True):
        if modality not in job.modalities or visits[column][training].isna().all():
            visits[column] = pd.Series(dtype="string")
    visits["tracer"] = visits["tracer"].where(visits["pet_volume"].notna())
    visits = visits[visits[_VOLUMES].notna().any(axis=1)].reset_index(drop=True)
    if visits["person"][visits["split"] == "train"].nunique() < 2:
        raise InputError("Fewer than two training people have a usable scan. Add more people.")
    return visits


def _standard_suvr(job: Job) -> bool:
    settings = job.preprocess
    changed = settings.reference_mask or settings.partial_volume_fwhm_mm
    return not changed and settings.reference_region in (None, "whole_cerebellum")


def _architecture(job: Job, training: pd.DataFrame, start: Result | None) -> Architecture:
    scanners = {
        modality: tuple(sorted(set(training[SCANNER_COLUMNS[modality]][present])))
        for modality, column in zip(MODALITIES, _VOLUMES, strict=True)
        if (present := training[column].notna()).any()
    }
    modalities, shape = tuple(scanners), grid(job.preprocess.voxel_mm)[0]
    if not job.method.ours:  # Its network is its own, so `job.network` is no part of its key.
        read = tuple(modality for modality in modalities if modality in job.method.original.reads)
        return Architecture(network=NetworkSettings(), shape=shape, modalities=read)
    if start:  # DSBN's layers are those of the scanners that it began with.
        scanners = read_description(start.folder / "model").architecture.scanners
    known = scanners if job.network.norm == "dsbn" else {}
    return Architecture(network=job.network, shape=shape, modalities=modalities, scanners=known)
