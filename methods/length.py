"""A control for gates: long responses are wrong more often, whatever they say."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness import Backbone, Example, Method, Prediction, Query, answer_text, register_method

from ._shared.responses import fit_belief, predict_responses, report_fit, split_labels
from ._shared.support import split_words


@register_method("length")
class Length(Method):
    """A control that judges a response by its number of words alone. A useful gate must beat it."""

    control = True
    judges_responses = True

    @property
    def uses_backbone(self) -> bool:
        return False

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        queries, right = split_labels([*train, *val], "length")
        self.belief = fit_belief(_measure_lengths(queries), right, leans=[-1], c=1)
        return report_fit(right, [self.belief])

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        return predict_responses(queries, self.belief, _measure_lengths(queries))


def _measure_lengths(queries: Sequence[Query]) -> NDArray[Any]:
    return np.array([[math.log1p(len(split_words(answer_text(q.response or ""))))] for q in queries])
