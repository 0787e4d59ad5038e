"""Temperature scaling (Eq. 12), after the shift that class weights caused is removed."""

import numpy as np
from scipy.special import log_softmax

_FEWEST_PEOPLE = 10
_FEWEST_TO_SHARPEN = 30
_LOWEST, _HIGHEST = 0.1, 20.0


def log_probabilities(
    logits: np.ndarray, log_prior: np.ndarray, temperature: float | np.ndarray
) -> np.ndarray:
    """Return [people, K] from logits that were trained with all classes equally likely.

    The temperature scales the evidence alone. Scaling the prior with it would bring back a shift.
    """
    return log_softmax(logits / temperature + log_prior, axis=1)


def fit_temperature(logits: np.ndarray, labels: np.ndarray, log_prior: np.ndarray) -> float | None:
    """Eq. 12: return the T that minimises the mean negative log-likelihood.

    Return None where the people cannot fix it: too few, a class missing, or no mistake among them,
    which would send T to zero and every probability to 0 or 1. A small group is easily lucky in
    that way too, so it may soften probabilities and never sharpen them.
    """
    too_few = len(labels) < _FEWEST_PEOPLE or len(set(labels)) < logits.shape[1]
    if too_few or (logits.argmax(axis=1) == labels).all():
        return None

    from scipy.optimize import minimize_scalar  # half a second, which prediction need not wait

    def loss(log_temperature: float) -> float:
        scaled = log_probabilities(logits, log_prior, np.exp(log_temperature))
        return -scaled[np.arange(len(labels)), labels].mean()

    bounds = np.log([_LOWEST if len(labels) >= _FEWEST_TO_SHARPEN else 1, _HIGHEST])
    return float(np.exp(minimize_scalar(loss, bounds=bounds, method="bounded").x))
