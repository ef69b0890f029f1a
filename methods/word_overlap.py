"""A control for gates: it counts the words that a response shares with the passages."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from harness import Backbone, Example, HarnessError, Prediction, Query, register_method

from ._shared.responses import ResponseGate, fit_belief, predict_responses, report_fit, split_labels
from ._shared.support import LEANS, find_nearest, measure_support, split_sentences


@register_method("word-overlap")
class WordOverlap(ResponseGate):
    """A control that judges a response by the words that it shares with the passages. It needs no model.

    It is no safe gate: a negation or a changed number hardly moves it. `entailment` adds the verdict of an
    entailment model, named by its hub id or its folder.
    """

    control = True

    entailment: str | None = None
    belief_c: PositiveFloat = 0.1

    @property
    def uses_backbone(self) -> bool:
        return False

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        queries, right = split_labels([*train, *val], "word-overlap")
        leans = LEANS if self.entailment is None else (*LEANS, 1)
        self.belief = fit_belief(self._gather_evidence(lm, self._read(queries)), right, leans, self.belief_c)
        return report_fit(right, [self.belief])

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        return predict_responses(queries, self.belief, self._gather_evidence(lm, self._read(queries)))

    def _gather_evidence(self, lm: Backbone, queries: Sequence[Query]) -> NDArray[Any]:
        if self.entailment is None:
            return measure_support(queries)
        return np.column_stack([measure_support(queries), _score_entailment(lm, self.entailment, queries)])


def _score_entailment(lm: Backbone, model: str, queries: Sequence[Query]) -> list[float]:
    """Give the chance that each response's least supported sentence is entailed, or 0 with no passage."""
    claims = [_list_claims(query) for query in queries]
    pairs = [pair for each in claims for pair in each]
    chances = dict(
        zip(pairs, map(_get_entailment, lm.classify(model, pairs, stage="entailment")), strict=True)
    )
    return [min((chances[pair] for pair in each), default=0) for each in claims]


def _list_claims(query: Query) -> list[tuple[str, str]]:
    """List the response's sentences, each after the question, with the excerpt that has most of both."""
    excerpts = [excerpt for passage in query.passages for excerpt in _list_excerpts(passage)]
    claims = split_sentences(query.response or "") if excerpts else []
    return [(find_nearest(excerpts, query.question, claim), f"{query.question} {claim}") for claim in claims]


def _list_excerpts(passage: str) -> list[str]:
    """List each two sentences in a row. Two are enough for most pronouns, and cheaper than a passage."""
    parts = split_sentences(passage)
    return list(map(" ".join, pairwise(parts))) or parts


def _get_entailment(chances: dict[str, float]) -> float:
    """Models order and spell their labels freely."""
    for label, chance in chances.items():
        if label.casefold().startswith("entail"):
            return chance
    raise HarnessError(
        f'the model in word-overlap.entailment has no label "entailment", only {", ".join(chances)}.\n'
        "Name an entailment model, such as facebook/bart-large-mnli."
    )
