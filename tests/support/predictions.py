"""Invented test predictions, and a report made from them."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from cingulum.report.contents import Evaluation, RunReport, Training
from cingulum.workflows.scoring import score_classification, score_regression, score_survival

MONTHS = np.arange(0, 61, 3.0)


def people(n, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "person": [f"invented:{i:05}" for i in range(n)],
            "site": rng.choice(["north", "south", "west"], n, p=[0.5, 0.3, 0.2]),
            "tracer": pd.array(rng.choice(["pib", None], n), dtype="string"),
            "sex": rng.choice(["F", "M"], n),
            "age": rng.uniform(55, 90, n),
        }
    )


def classified(n, classes=("CN", "AD")):
    rng = np.random.default_rng(1)
    truth = rng.permutation(n) % len(classes)
    logits = rng.normal(size=(n, len(classes))) + np.eye(len(classes))[truth]
    names = np.array(classes)
    table = people(n).assign(truth=names[truth], prediction=names[logits.argmax(axis=1)])
    return table, softmax(logits, axis=1), classes


def regressed(n):
    table = people(n)
    noise = np.random.default_rng(2).normal(0, 5, n)
    return table.assign(truth=table.age, prediction=20 + 0.7 * table.age + noise), 70.0


def followed(n):
    rng = np.random.default_rng(3)
    risk = rng.normal(size=n)
    onset, end = rng.exponential(50 / np.exp(risk)), rng.uniform(6, 90, n)
    table = people(n).assign(
        prediction=risk,
        event=(onset <= end).astype(float),
        months_to_event=np.ceil(np.minimum(onset, end)),
        censored_by=np.where(onset <= end, None, rng.choice(["last visit", "death"], n)),
    )
    return table, np.exp(-np.exp(risk)[:, None] * MONTHS / 50), MONTHS


def report(n, name="invented", **changes):
    history = [
        {"step": step, "mri": 5 / step**0.3, "cross_modal": 4 / step**0.1}
        | {"volumes_per_second": 40 + step % 7, "data_wait": 0.02}
        | ({"validation": 0.9 - 3 / step} if step % 10 == 0 else {})
        for step in range(1, 61)
    ]
    table, probabilities, classes = classified(n, ("CN", name))
    table["site"] = table.site.replace("north", name)
    contents = {
        "job": name,
        "synthetic": True,
        "participant_level": True,
        "evaluations": [
            Evaluation("diagnosis", name, score_classification(table, probabilities, classes)),
            Evaluation("age", "held-out subjects", score_regression(*regressed(n))),
            Evaluation("conversion", "held-out subjects", score_survival(*followed(n))),
        ],
        "counts": {f"Registered in {name}": 5 * n, "Training": 4 * n, "Test": n},
        "notes": [f"The cohort {name} has one scanner, so ComBat is off."],
        "training": [
            Training("Pretraining", history, 50, "Linear probe AUC"),
            Training("Fine-tuning", history[:30], 20),
        ],
        "settings": {"cohorts": [{"name": name}], "seed": 0},
        "versions": {"cingulum": "0.1.0"},
        "compute": {"Workers": "2 on CPU"},
        "acknowledgements": [f"Data come from {name}."],
    }
    return RunReport(**contents | changes)
