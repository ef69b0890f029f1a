"""Turns a claim's measurements into its support, by the shipped weights and by a user's labels."""

import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .features import Measured, compute_log_odds

Floats = NDArray[np.float64]

# The entailment model is reliable on a short claim, and where it has read all of the passages. There, a
# chance of entailment under 12% fails the claim, whatever its words.
_SHORT = np.log1p(7.5)
_LENIENCE = 2.0
# A question often asks more than a few sentences state, so against an excerpt an answer fails only under 3%.
_LENIENCE_TO_ANSWERS = 3.5
_NO_EVIDENCE = -10.0


def load_weights() -> dict[str, Any]:
    """Load what `python -m tools.gate_weights` made."""
    return dict(json.loads(files(__package__).joinpath("weights.json").read_bytes()))


def rate_claim(measured: Measured, weights: Sequence[Sequence[float]]) -> float:
    """Give the log-odds that a claim is supported.

    Each row of `weights` is a logistic regression against one way of being wrong, and a sentence must pass
    them all. A bare answer has too few words for them, so the entailment model decides alone.
    """
    kind, verdict, features = measured.claim.kind, measured.verdict, measured.features
    if not measured.evidence.text:
        return _NO_EVIDENCE
    if kind == "verdict":
        return -compute_log_odds(verdict.contradicted)
    entailed = compute_log_odds(verdict.entailed)
    if kind == "answer":
        return (entailed + (1 if measured.evidence.whole else _LENIENCE_TO_ANSWERS)) / 2
    by_weights = compute_log_odds(convert_to_chance(np.array(weights) @ features).prod())
    reliable = (measured.evidence.whole or features.length < _SHORT) and not features.introduces
    return min(by_weights, entailed + _LENIENCE) if reliable else by_weights


def convert_to_chance(log_odds: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def fit_adjustment(
    odds: Floats, columns: Floats, owners: NDArray[Any], right: Sequence[bool], c: float
) -> Floats:
    """Learn weights on `columns` to add to the claims' log-`odds`, from labels of whole responses.

    `owners` has the index of each claim's response, which is right only if all its claims are. The weights
    have a normal prior with mean 0 and variance `c`, so that a few labels change little.
    """
    from scipy.optimize import minimize

    labels = np.array(right, bool)

    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        adjusted = odds + columns @ weights
        log_right = np.minimum(np.bincount(owners, -np.logaddexp(0, -adjusted), len(labels)), -1e-9)
        wrong = -np.expm1(log_right)
        loss = -np.where(labels, log_right, np.log(wrong)).sum() + weights @ weights / (2 * c)
        slopes = np.where(labels, -1, np.exp(log_right) / wrong)[owners] * convert_to_chance(-adjusted)
        return loss, slopes @ columns + weights / c

    return np.asarray(minimize(compute_loss, np.zeros(columns.shape[1]), jac=True, method="L-BFGS-B").x)
