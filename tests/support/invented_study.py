"""A finished study whose models' outputs are invented. It needs no scan and no training."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cingulum.inference.description import Description, Provenance
from cingulum.inference.folder import DESCRIPTION
from cingulum.inference.heads import Head
from cingulum.learning.baselines.settings import Method
from cingulum.learning.settings import Architecture
from cingulum.learning.targets import Target
from cingulum.records.lineage import CohortRef
from cingulum.registry.terms import Terms
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows.experiment import Experiment, Scans
from cingulum.workflows.job import Job
from cingulum.workflows.outputs import write_outputs
from cingulum.workflows.people import People
from cingulum.workflows.study.settings import CROSS_VALIDATION, GROUPS, MAIN
from cingulum.workflows.study.tested import Tested
from cingulum.workflows.supervision import Supervision


def class_head(name, classes, column=None, uses_pet=False):
    target = Target(
        name=name,
        kind="classification",
        columns=(column or name,),
        classes=classes,
        uses_pet=uses_pet,
    )
    even = (1 / len(classes),) * len(classes)
    return Head(target=target, log_prior=(0,) * len(classes), thresholds=even)


DIAGNOSIS = class_head("diagnosis", ("CN", "AD"), uses_pet=True)
STAGE = class_head("stage", ("CN", "MCI", "AD"), "diagnosis", uses_pet=True)
BIOMARKERS = [class_head(name, ("0", "1")) for name in ("amyloid", "tau", "neurodegeneration")]
CONVERSION = Head(
    target=Target(
        name="conversion", kind="cox", columns=("months_to_event", "event"), horizons=(36,)
    ),
    baseline_hazard=tuple(np.arange(80) / 60),
)
AGE = Head(target=Target(name="years", kind="regression", columns=("age",), mean=72, scale=8))


@dataclass(frozen=True)
class Row:
    group: str = "ablations"
    noise: float = 0.8
    method: str = "cingulum"
    folds: tuple | None = None


ROWS = {
    "AnatCL": Row("comparisons", 1.0, "anatcl"),
    "DiaMond": Row("comparisons", 0.6, "diamond"),
    "Covariates only": Row("plain", 2.5, "covariates"),
    "No site term": Row(folds=(0,)),
    "No pretraining": Row(noise=1.5),
}


def invented_visits(cohort, people, seed):
    """Each person has a first MRI and one two years later, and half of them have a rescan."""
    rng = np.random.default_rng(seed)
    stage = np.arange(people) % 3
    disease = 1.2 * (stage - 1) + rng.normal(0, 0.8, people)
    onset, end = rng.exponential(60 / np.exp(disease)), rng.uniform(6, 110, people)
    first = pd.DataFrame(
        {
            "subject": [f"s{number:05}" for number in range(people)],
            "site": rng.choice([f"site {n}" for n in range(max(2, people // 50))], people),
            "sex": rng.choice(["F", "M"], people),
            "age": 72 + 3 * disease + rng.normal(0, 6, people),
            "diagnosis": np.array(["CN", "MCI", "AD"])[stage],
            "tracer": rng.choice(["florbetapir", "pib", None], people),
            "months_to_event": np.where(stage == 1, np.minimum(onset, end), np.nan),
            "event": np.where(stage == 1, onset <= end, np.nan),
            "censored_by": np.where(onset <= end, None, "last visit"),
            "disease": disease,
            "days": 0.0,
        }
        | {h.target.name: 1.0 * (disease + rng.normal(0, 1, people) > 0) for h in BIOMARKERS}
    )
    later = first.assign(days=730.0, disease=disease + 0.2 * stage + rng.normal(0, 0.1, people))
    visits = pd.concat([first, first[rng.random(people) < 0.5].assign(tracer=None), later])
    visits = visits.sort_values("subject", kind="stable", ignore_index=True)
    names = f"{seed}-" + visits.index.astype(str)
    visits = visits.assign(
        cohort=cohort,
        person=f"invented{seed}:" + visits["subject"],
        visit=names,
        mri_volume=names,
        pet_volume=names.where(visits["tracer"].notna()),
    )
    return visits.astype(dict.fromkeys(visits.select_dtypes(object), "string"))


def invented_study(
    folder,
    cohorts=(("north", 150),),
    external=("south", 90),
    folds=3,
    rows=ROWS,
    heads=(DIAGNOSIS, CONVERSION, BIOMARKERS[0]),
    licence="open",
):
    """Return the job and its runs: a cross-validation with one external cohort."""
    workspace, sizes = Workspace.open(folder), [*cohorts, external]
    visits = pd.concat(
        [invented_visits(name, size, seed) for seed, (name, size) in enumerate(sizes)],
        ignore_index=True,
    )
    refs = [CohortRef(name=n, version="1", licence=licence, synthetic=True) for n, _ in sizes]
    changes = {
        group: {name: {"method": row.method} for name, row in rows.items() if row.group == group}
        for group in GROUPS
    }
    job = Job(name="invented study", cohorts=["north"], split={"folds": folds}, study=changes)
    place = pd.factorize(visits["person"])[0] // 3
    tested = []
    for number, (kind, label, _, _) in enumerate(job.study.variants()):
        row = Row(noise=0.5) if label == MAIN else rows[label]
        for fold in row.folds or range(folds):
            split = np.where(place // folds % 4 == 0, "validation", "train")
            split = np.where(place % folds == fold, "test", split)
            own = visits.assign(split=np.where(visits["cohort"] == external[0], "external", split))
            people = People(own, tuple(refs), Terms(), {"In the cohorts": len(set(own.person))}, [])
            its = job.model_copy(update={"study": None, "method": Method(name=row.method)})
            experiment = _finished(workspace, its, people, heads, row, (number, fold))
            tested.append(Tested(label, kind, CROSS_VALIDATION, fold, experiment, people))
    return job, tested


def _finished(workspace, job, people, heads, row, seed):
    visits, method = people.visits, job.method
    developed = visits["split"].isin(("train", "validation"))
    development, testing = (visits[rows].reset_index(drop=True) for rows in (developed, ~developed))
    fitted = people.lineage("fine-tuning", development)
    needs_pet = "pet" in method.needs
    left_out = {
        h.target.name: "PET defines its label."
        for h in heads
        if needs_pet and not h.target.uses_pet
    }
    heads = [head for head in heads if head.target.name not in left_out]
    targets = [head.target for head in heads]
    results = {
        "pretrain": Result.of(workspace, "pretrain", row.method, seed[1]),
        "finetune": Result.of(workspace, "finetune", seed),
        "evaluate": Result.of(workspace, "evaluate", seed),
    }
    for stage in ("pretrain", "finetune"):
        results[stage].finish({"seconds": 1800, "workers": 2, "device": "CPU", "bfloat16": False})
    architecture = Architecture(network=job.network, shape=(8, 8, 8), modalities=("mri", "pet"))
    description = Description(
        architecture=architecture,
        heads_read="features",
        heads=heads,
        covariates=(),
        preprocess=job.preprocess,
        tracer_family="amyloid",
        provenance=Provenance(lineage=fitted.key, cohorts=fitted.cohorts, people={}, terms={}),
    )
    results["finetune"].folder.write(f"model/{DESCRIPTION}", description.model_dump_json().encode())

    seen = visits[visits["split"] != "train"].reset_index(drop=True)
    able = seen["pet_volume"].notna().to_numpy() | (not needs_pet)
    alone, columns = not needs_pet and bool(method.original.reads), {}
    for target in targets:
        for k, output in enumerate(_outputs(target, seen, row.noise, seed).T):
            columns[f"{target.name}/{k}"] = np.where(able, output, np.nan)
            columns[f"{target.name}/{k}/mri"] = np.where(alone, output, np.nan)
    results["evaluate"].begin(fitted | people.lineage("scoring", testing))
    write_outputs(results["evaluate"], [seen[["person", "cohort", "visit"]].assign(**columns)])
    supervision = Supervision(tuple(targets), (), [], frozenset(), left_out)
    return Experiment(
        job=job,
        development=Scans(development, {}),
        testing=Scans(testing, {}),
        harmonised=None,
        profiles=None,
        architecture=architecture,
        supervision=supervision,
        start=None,
        results=results,
        terms={},
        adapted=frozenset(),
        notes=[],
    )


def _outputs(target, visits, noise, seed):
    """A method errs alike for all of a person's scans, and a little more for each scan and fold."""
    person = visits["subject"].str[1:].astype(int).to_numpy()
    own = np.random.default_rng(100 + seed[0]).normal(size=person.max() + 1)[person]
    scan = np.random.default_rng([100, 1, *seed]).normal(0, 0.2, len(visits))
    guess = (visits["disease"].to_numpy() + noise * (own + scan)) / (1 + noise**2 / 1.5)
    return guess[:, None] * (2 * np.linspace(0, 1, target.outputs) if target.classes else 1)


def changed(run, **fields):
    """Return a run with some fields of its experiment replaced."""
    return replace(run, experiment=replace(run.experiment, **fields))
