"""Logistic regression as plain arrays, which a fitted method can save."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Logistic = dict[str, Any]


def fit_logistic(x: Any, labels: Sequence[bool], c: float = 1.0, standardise: bool = True) -> Logistic:
    """Fit with an L2 penalty of strength 1 / `c`. One class or none gives the smoothed base rate."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    if len(set(labels)) < 2:
        return {"weights": None, "bias": math.log((sum(labels) + 1) / (len(labels) - sum(labels) + 1))}
    scaler = StandardScaler(with_mean=standardise, with_std=standardise)
    model = LogisticRegression(C=c, max_iter=1000).fit(scaler.fit_transform(x), labels)
    weights, bias = model.coef_[0].astype(np.float64), float(model.intercept_[0])
    if standardise:
        weights /= scaler.scale_
        bias -= float(weights @ scaler.mean_)
    return {"weights": weights, "bias": bias}


def predict_log_odds(model: Logistic, x: Any) -> NDArray[np.float64]:
    odds = np.zeros(x.shape[0]) if model["weights"] is None else x @ model["weights"]
    return np.asarray(odds + model["bias"])


def predict_chance(model: Logistic, x: Any) -> NDArray[np.float64]:
    return np.asarray(np.exp(-np.logaddexp(0, -predict_log_odds(model, x))))


def count_parameters(model: Logistic) -> int:
    """Count the weights and the bias."""
    return 1 if model["weights"] is None else 1 + len(model["weights"])


def warn_of_one_class(model: Logistic) -> list[str]:
    """Return the warning that a fit should report if the model saw a single class."""
    if model["weights"] is None:
        return ["its training data has a single class. Raise --limit, or add data with --train-on"]
    return []
