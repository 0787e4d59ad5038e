"""Decides, from the table alone, how ComBat treats each scanner and which covariates it keeps."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cingulum.harmonize.combat import NEGLIGIBLE, Batch, slope_weights, within_batches
from cingulum.harmonize.recipe import COVARIATES, Scanner, Source, Treatment, covariate, sources
from cingulum.harmonize.settings import HarmoniseSettings
from cingulum.records.visits import DIAGNOSES, Modality

PEOPLE_FOR_VARIANCE = 10
PEOPLE_FOR_MEAN = 5  # a shift from fewer would be noise, and close to one person's image


@dataclass(frozen=True)
class Design:
    """A batch's `scans` are positions in the table. Its first covariates are `COVARIATES`."""

    scanners: tuple[Scanner, ...] = ()
    batches: list[Batch] = field(default_factory=list)  # by slot; none if ComBat is off
    centres: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def design_combat(
    modality: Modality,
    scans: pd.DataFrame,
    training: np.ndarray,
    settings: HarmoniseSettings,
    targets: Collection[str],
) -> Design:
    """Plan ComBat for `scans`, which has one row per person and batch."""
    name = modality.upper()
    origins = sources(modality, scans)
    sizes = Counter(source for source, train in zip(origins, training, strict=True) if train)
    groups = _training_groups(sizes)
    fitted_groups = len(groups)
    if settings.adapt_unseen and groups:
        unseen = Counter(source for source in origins if source not in sizes)
        groups += [("adapted", [s]) for s in sorted(unseen) if unseen[s] >= PEOPLE_FOR_MEAN]

    def off(reason: str) -> Design:
        scanners = tuple(Scanner(source=source, treatment="none") for source in sorted(sizes))
        return Design(scanners, notes=[f"ComBat is off for {name}: {reason}."])

    if len(groups) < 2:
        few = f"fewer than two scanners have {PEOPLE_FOR_MEAN} training people"
        return off("all training scans come from one scanner" if len(sizes) == 1 else few)

    slot_of = {source: slot for slot, (_, members) in enumerate(groups) for source in members}
    slots = np.array([slot_of.get(source, -1) for source in origins])
    fitted = training & (slots >= 0)
    columns = _covariates(modality, scans[fitted], settings.protect_disease)
    means = columns.mean()
    centres = {c: float(means[c]) for c in COVARIATES if c not in targets and pd.notna(means[c])}
    matrix = np.zeros((len(scans), columns.shape[1]))
    for index, column in enumerate(COVARIATES):
        if column in centres:
            matrix[:, index] = np.nan_to_num(covariate(scans, column) - centres[column])
    matrix[fitted] = (columns - means).fillna(0)

    batches = []
    for slot, (treatment, _) in enumerate(groups):
        adapted = treatment == "adapted"
        members = np.flatnonzero((slots == slot) & (fitted | adapted))
        mean_only = treatment != "mean and variance" or fitted_groups == 1
        batches.append(Batch(members.tolist(), matrix[members], mean_only, fitted=not adapted))
    if tied := _tied_to_scanner(matrix[fitted], within_batches(batches), list(columns)):
        return off(f"{tied} follows the scanner exactly, and would be removed with it")

    scanners = [Scanner(source=s, treatment=groups[i][0], slot=i) for s, i in slot_of.items()]
    scanners += [Scanner(source=s, treatment="too few") for s in sorted(sizes) if s not in slot_of]
    notes = _scanner_notes(name, scanners) + _overlap_notes(name, scanners, batches)
    if settings.protect_disease:
        notes += _label_notes(name, columns)
    return Design(tuple(scanners), batches, centres, notes)


def _training_groups(sizes: Counter[Source]) -> list[tuple[Treatment, list[Source]]]:
    groups: list[tuple[Treatment, list[Source]]] = []
    pools: dict[str, list[Source]] = {}
    for source, size in sorted(sizes.items()):
        if size >= PEOPLE_FOR_MEAN:
            treatment: Treatment = (
                "mean only" if size < PEOPLE_FOR_VARIANCE else "mean and variance"
            )
            groups.append((treatment, [source]))
        else:
            pools.setdefault(source.tracer, []).append(source)
    for pool in pools.values():
        if sum(sizes[source] for source in pool) >= PEOPLE_FOR_MEAN:
            groups.append(("pooled", pool))
    return groups


def _covariates(modality: Modality, scans: pd.DataFrame, with_disease: bool) -> pd.DataFrame:
    """Return the training scans' covariates as numbers, NaN where missing."""
    columns = {name: covariate(scans, name) for name in COVARIATES}
    if with_disease:
        diagnosis = scans["diagnosis"].astype("string")
        for label in DIAGNOSES[1:]:
            columns[f"diagnosis {label}"] = (diagnosis == label).to_numpy(float, na_value=np.nan)
        if modality == "pet":
            columns["amyloid"] = covariate(scans, "amyloid")
    return pd.DataFrame(columns)


def _tied_to_scanner(overall: np.ndarray, within: np.ndarray, names: list[str]) -> str | None:
    """Name the first covariate that varies between scanners but cannot be learnt inside them."""
    for end, name in enumerate(names, 1):
        ranks = [np.linalg.matrix_rank(matrix[:, :end], NEGLIGIBLE) for matrix in (within, overall)]
        if ranks[0] < ranks[1]:
            return name
    return None


def _scanner_notes(name: str, scanners: list[Scanner]) -> list[str]:
    mean, variance = PEOPLE_FOR_MEAN, PEOPLE_FOR_VARIANCE
    texts = {
        "mean only": f"adjusts only the mean of scanners with under {variance} training people",
        "pooled": f"pools scanners with under {mean} training people, and adjusts their mean",
        "too few": f"leaves scanners with under {mean} training people as they are",
        "adapted": "was adapted to unseen scanners, from their own unlabelled scans",
    }
    notes = []
    for treatment, text in texts.items():
        if names := [str(s.source) for s in scanners if s.treatment == treatment]:
            notes.append(f"ComBat for {name} {text}: {', '.join(names)}.")
    return notes


def _overlap_notes(name: str, scanners: list[Scanner], batches: list[Batch]) -> list[str]:
    """The error in β adds a variance of σ²·|W·x̄|² to the shift of a batch whose mean is x̄."""
    weights = slope_weights(batches)
    variances = [np.square(weights @ batch.covariates.mean(0)).sum() for batch in batches]
    names = [
        str(scanner.source)
        for scanner in scanners
        if scanner.slot is not None and variances[scanner.slot] > 1 / PEOPLE_FOR_MEAN
    ]
    text = (
        f"ComBat for {name} is imprecise for scanners whose people are unlike the others' in age, "
        f"sex or disease: {', '.join(names)}. Compare with `combat` off."
    )
    return [text] if names else []


def _label_notes(name: str, columns: pd.DataFrame) -> list[str]:
    labels = {"diagnosis AD": "diagnosis", "amyloid": "amyloid status"}
    return [
        f"ComBat for {name}: {missing} of {len(columns)} training scans have no {label}. "
        "Where their scanners differ in it, that difference is removed as a scanner effect."
        for column, label in labels.items()
        if column in columns and (missing := columns[column].isna().sum())
    ]
