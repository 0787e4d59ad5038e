"""The model card, in Markdown. It names no participant and no path."""

import re
from collections.abc import Iterator, Sequence

from cingulum.inference.description import Description
from cingulum.inference.domain import Domain
from cingulum.inference.folder import REFERENCE_MASK
from cingulum.inference.heads import Head
from cingulum.report.contents import RunReport
from cingulum.report.disclosure import MIN_PEOPLE
from cingulum.report.estimates import interval_text, value_text

_RESEARCH = "**For research use only.** It is no medical device, and not for clinical decisions."
_MARKUP = re.compile(r"[\\`*<>\[\]|&]|(?<![^\W_])_|_(?![^\W_])")


def model_card(description: Description, domain: Domain, report: RunReport | None = None) -> str:
    """Describe a model, with the performance in the `report` of a run that tested it."""
    synthetic = any(cohort.synthetic for cohort in description.provenance.cohorts)
    warning = "**It was trained on synthetic data**, and says nothing about real people."
    sections = {
        "Answers": [f"- {_answer(head, domain)}" for head in description.heads],
        "Input": list(_inputs(description, domain)),
        "Data and licence terms": list(_data(description)),
        "Measured performance": list(_performance(report)),
        "Limits": list(_limits(description, domain)),
    }
    parts = ["# Model card", _RESEARCH, *[warning] * synthetic]
    parts += [f"## {title}\n\n" + "\n".join(lines) for title, lines in sections.items() if lines]
    return "\n\n".join(parts) + "\n"


def ensemble_card(names: Sequence[str]) -> str:
    cards = "".join(f"- [{name}]({name}/MODEL_CARD.md)\n" for name in names)
    return (
        f"# Model card\n\n{_RESEARCH}\n\nThis ensemble averages the calibrated answers of "
        f"{len(names)} models. The licence terms of every one of them apply. Each card gives one "
        "model's own performance; that of the ensemble has not been measured. The folds of a "
        "cross-validation have together seen all its people, so test it on others.\n\n" + cards
    )


def _answer(head: Head, domain: Domain) -> str:
    target = head.target
    if target.survival:
        months = ", ".join(map(str, target.horizons))
        text = f"a risk score, and the risk of the event within {months} months"
        if known := domain.diagnoses.get(target.name):
            text += f". It applies to people with {' or '.join(known)}"
    elif len(target.classes) == 2:
        no, yes = map(_text, target.classes)
        text = f"the probability of {yes} rather than {no}; {yes} from {head.thresholds[1]:.3f} up"
    elif target.classes:
        text = f"the probabilities of {_listed(target.classes)}"
    else:
        text = f"an estimate of {_text(target.columns[0])}"
    return f"**{_text(target.name)}**: {text}.{'' if target.uses_pet else ' It never sees PET.'}"


def _inputs(description: Description, domain: Domain) -> Iterator[str]:
    architecture, settings = description.architecture, description.preprocess
    method = description.method
    network = f"Network: {architecture.network.backbone}" if method.ours else method.title
    yield f"- {network}, on voxels of {settings.voxel_mm:g} mm."
    if "mri" in architecture.modalities:
        yield f"- T1-weighted MRI. Scanners: {_listed(domain.scanners.get('mri', ()))}."
    if "pet" in architecture.modalities:
        own = REFERENCE_MASK if REFERENCE_MASK in description.sha256 else settings.reference_region
        yield (
            f"- PET ({description.tracer_family}). Tracers: {_listed(domain.tracers)}. "
            f"Scanners: {_listed(domain.scanners.get('pet', ()))}. "
            f"Reference region: {own or 'the usual one for the tracer'}."
        )
        if fwhm := settings.partial_volume_fwhm_mm:
            yield f"- Every PET gets partial-volume correction for a resolution of {fwhm:g} mm."
    yield f"- Covariates: {_listed([covariate.column for covariate in description.covariates])}."


def _data(description: Description) -> Iterator[str]:
    provenance, terms = description.provenance, description.provenance.terms
    for cohort in provenance.cohorts:
        kind = "Synthetic cohort" if cohort.synthetic else "Cohort"
        yield f"- {kind} {_text(cohort.name)} ({cohort.version}), licence {_text(cohort.licence)}."
    counts = ", ".join(f"{count} in {role}" for role, count in provenance.people.items() if count)
    yield f"- People: {counts}."
    for key, what in (("commercial", "Commercial use"), ("share_models", "Sharing the model")):
        yield f"- {what}, as recorded at training: {'' if terms.get(key) else 'not '}permitted."
    for duty in (*terms.get("manuscript_reviews", ()), *terms.get("acknowledgements", ())):
        yield f"- {_text(duty)}"


def _performance(report: RunReport | None) -> Iterator[str]:
    if not (report and report.evaluations):
        yield "It has not been tested."
        return
    yield (
        "From the last run that tested it, on people whom training never saw."
        + " **Synthetic data is behind these figures.**" * report.synthetic
    )
    yield "\n| Task | Test set | People | Metric | Value | 95% interval |\n" + "|---" * 6 + "|"
    for evaluation in report.evaluations:
        scores, start = evaluation.scores, f"| {_text(evaluation.task)} | "
        start += _text(evaluation.test_set)
        if scores.people < MIN_PEOPLE and not report.participant_level:
            yield f"{start} | under {MIN_PEOPLE} | withheld | | |"
            continue
        for name, estimate in scores.metrics.items():
            figures = f"{value_text(estimate)} | {interval_text(estimate)}"
            yield f"{start} | {scores.people} | {_text(name)} | {figures} |"
    for acknowledgement in report.acknowledgements:
        yield f"\nData behind these figures: {_text(acknowledgement)}"


def _limits(description: Description, domain: Domain) -> Iterator[str]:
    for column, (low, high) in domain.ranges.items():
        yield f"- In training, {_text(column)} ran from about {low:g} to {high:g}."
    yield "- Probabilities hold for the training people's case mix, among the listed classes."
    if any(head.target.survival for head in description.heads):
        yield "- Risks are cause-specific: death and other dementias counted as censoring."
    yield "- Another scanner's effect is not removed. Such scans are flagged."
    for modality in description.architecture.modalities:
        if modality not in domain.spreads:
            yield f"- Too few people had {modality.upper()} for unusual scans to be flagged."
    for note in description.notes:
        yield f"- {_text(note)}"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(_text, names)) or "none"


def _text(text: str) -> str:
    """Keep users' words from being read as markup."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
