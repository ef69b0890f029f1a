"""Turns a claim's measurements into its support, by the shipped weights and by a user's labels."""

import json
import math
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .features import Measured, Verdict, compute_log_odds

Floats = NDArray[np.float64]

# The entailment model is reliable on a claim of up to this many words, or if it has read all the passages.
_SHORT = 7
# There, a claim fails if its chance of entailment is under these, whatever its words.
_LEAST_FOR_SENTENCE = 0.12
_LEAST_FOR_ANSWER = 0.27
_LEAST_AGAINST_EXCERPT = 0.03  # for an answer, since a question often asks more than a few sentences state
# It also fails if its chance of a contradiction is over this.
_MOST_FOR_SENTENCE = 0.75
# A longer claim may copy this share of a sentence and change the rest, as "paid" to "unpaid".
_NEAR_COPY, _MOST_FOR_NEAR_COPY = 0.7, 0.9
_NO_EVIDENCE = -10.0


def load_weights() -> dict[str, Any]:
    """Load what `python -m tools.gate_weights` made."""
    return dict(json.loads(files(__package__).joinpath("weights.json").read_bytes()))


def rate_claim(measured: Measured, weights: Sequence[Sequence[float]]) -> float:
    """Give the log-odds that a claim is supported.

    Each row of `weights` is a logistic regression against one way of being wrong, and a sentence must pass
    them all. A bare answer has too few words for them, so the entailment model decides alone.
    """
    verdict, features, evidence = measured.verdict, measured.features, measured.evidence
    if not evidence.text:
        return _NO_EVIDENCE
    entailed = compute_log_odds(verdict.entailed)
    if measured.claim.kind == "answer":
        least = _LEAST_FOR_ANSWER if evidence.whole else _LEAST_AGAINST_EXCERPT
        # The model is too sure of these, so its log-odds are halved.
        return (entailed - compute_log_odds(least)) / 2
    by_model = entailed - compute_log_odds(_LEAST_FOR_SENTENCE)
    if measured.claim.kind == "opening":
        # It may take a step of reasoning, so on the passages' subject it need not be entailed.
        uncontradicted = -compute_log_odds(verdict.contradicted)
        return uncontradicted if features.covered > 1 / 3 else min(uncontradicted, by_model)
    by_weights = compute_log_odds(convert_to_chance(np.array(weights) @ features).prod())
    if features.introduces:
        return by_weights
    if features.new_share == 1:  # Nothing but the model speaks for it.
        return min(by_weights, entailed)
    if evidence.whole or features.length <= math.log1p(_SHORT):
        return min(by_weights, by_model, _weigh_contradiction(verdict, _MOST_FOR_SENTENCE))
    if features.new_words and features.nearest >= _NEAR_COPY:
        return min(by_weights, _weigh_contradiction(verdict, _MOST_FOR_NEAR_COPY))
    return by_weights


def _weigh_contradiction(verdict: Verdict, most: float) -> float:
    return compute_log_odds(most) - compute_log_odds(verdict.contradicted)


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
