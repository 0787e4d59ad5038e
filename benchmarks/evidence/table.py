"""The variants that are trained, and the table that compares them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from benchmarks.evidence.measures import Figures

_SCRATCH, _FEW, _EMBEDDINGS = "pretrain.steps=0", "labels=0.1", "finetune.heads_read=embeddings"
SHUFFLED = "shuffled labels"

# Overrides of the job. Those that share a pretraining stand far apart, so that none waits for it.
SYNTHETIC_VARIANTS = {
    "default": (),
    "pretrained, few labels": (_FEW,),
    "scratch, few labels": (_SCRATCH, _FEW),
    "no site term": ("pretrain.weights.site=0",),
    "no longitudinal terms": ("pretrain.weights={long: 0, long_cross: 0}",),
    "no cross-modal terms": ("pretrain.weights={cross: 0, long_cross: 0}",),
    "longitudinal as printed": ("pretrain.gap_months=null",),
    "site term not told": ("pretrain.site_knows_diagnosis=false",),
    "scratch": (_SCRATCH,),
    "no distillation": ("finetune.distillation=0",),
    "heads read embeddings": (_EMBEDDINGS,),
    "heads read embeddings, few labels": (_FEW, _EMBEDDINGS),
    SHUFFLED: (_SCRATCH,),
}
AGE_VARIANTS = {"age, pretrained": (), "age, scratch": (_SCRATCH,)}

_MEASURES = {
    "auc": "AUC, AD against CN",
    "auc_mri": "AUC from MRI alone",
    "auc_unseen": "AUC at unseen sites",
    "auc_amyloid": "AUC, amyloid from MRI",
    "c_index": "C-index, conversion",
    "retrieval": "PET in the top 10",
    "icc": "Rescan ICC",
    "srm": "SRM",
    "site_features": "Site probe, features",
    "site_embeddings": "Site probe, embeddings",
    "ece_mri": "ECE, MRI alone",
    "ece_pet": "ECE, with PET",
    "mae": "MAE in years (real scans)",
}
_SITE = ("site_embeddings", "site_features", "auc_unseen")
_AUCS = ("auc", "auc_mri", "auc_amyloid")
_AGAINST_CHANCE = ("auc", "auc_amyloid", "c_index")
# The variant with the part, the one without, and the measures. "…:x" is that variant's measure_x.
_COMPARISONS = (
    ("pretrained, few labels", "scratch, few labels", _AUCS),
    ("heads read embeddings, few labels", "scratch, few labels", _AUCS),
    ("default", "scratch", (*_AUCS, "c_index")),
    ("default", "heads read embeddings", (*_AUCS, "c_index", "icc", "srm")),
    ("default", "no cross-modal terms", ("retrieval", "auc_amyloid")),
    ("default", "no distillation", ("auc_amyloid",)),
    ("default", "no longitudinal terms", ("icc", "srm")),
    ("default", "longitudinal as printed", ("icc", "srm")),
    ("default", "no site term", (*_SITE, "retrieval")),
    ("default", "site term not told", _SITE),
    ("default", "default:off", ("ece_mri", "ece_pet")),
    ("pretrained, few labels", "pretrained, few labels:off", ("ece_mri", "ece_pet")),
    ("default", SHUFFLED, _AGAINST_CHANCE),
    ("age, pretrained", "age, scratch", ("mae",)),
    ("age, pretrained", "age, pretrained:ridge", ("mae",)),
    ("age, pretrained", "age, pretrained:smoothed", ("mae",)),
)
_ALTERNATIVES = {
    "off": "no calibration",
    "ridge": "ridge on the voxels",
    "smoothed": "ridge on smoothed voxels",
}


def table_lines(figures: Mapping[str, Sequence[Figures]]) -> Iterator[str]:
    """Yield Markdown from each variant's figures by seed, leaving out variants that did not run."""
    yield "| Variant | Against | Measure | Variant's | Other's | Difference |"
    yield "|---|---|---|---|---|---|"
    for ours, against, measures in _COMPARISONS:
        other, _, ending = against.partition(":")
        if ours in figures and other in figures:
            for measure in measures:
                theirs = f"{measure}_{ending}" if ending else measure
                a = np.array([seed[measure] for seed in figures[ours]])
                b = np.array([seed[theirs] for seed in figures[other][: len(a)]])
                cells = (ours, _ALTERNATIVES.get(ending, other), _MEASURES[measure])
                yield f"| {' | '.join((*cells, _text(a), _text(b), _text(a - b, '+')))} |"


def shuffle_lines(shuffles: Sequence[Figures]) -> Iterator[str]:
    """Yield Markdown of how the results of all shuffles are spread."""
    yield f"| {len(shuffles)} shuffles | Mean | Lowest | Highest | Below 0.5 |"
    yield "|---|---|---|---|---|"
    for measure in _AGAINST_CHANCE:
        values = np.array([shuffle[measure] for shuffle in shuffles])
        own = values[:, 0]
        spread = f"{own.min():.2f} | {own.max():.2f} | {(own < 0.5).sum()}"
        yield f"| {_MEASURES[measure]} | {_text(values)} | {spread} |"


def _text(values: np.ndarray, sign: str = "") -> str:
    """Give the mean over seeds, with a 95% interval from resampling both people and seeds."""
    resampled = values[:, 1:]
    seeds = np.random.default_rng(0).integers(len(values), size=resampled.shape)
    low, high = np.percentile(np.take_along_axis(resampled, seeds, 0).mean(axis=0), [2.5, 97.5])
    return f"{values[:, 0].mean():{sign}.3f} ({low:.2f} to {high:.2f})"
