"""SABER's decision from what the two answer passes give for free."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat, PositiveInt

from harness import Backbone, Capability, Example, Method, Paths, Prediction, Query, register_method

from ._shared.logistic import fit_logistic, predict_log_odds
from ._shared.probes import choose_layer, score_out_of_fold
from ._shared.signs import compute_signs, find_agreement, list_labels, report_fit, route_by_evidence


@register_method("saber-fast")
class SaberFast(Method):
    """Learn which answer to trust from the model's hidden states and probabilities as it gives both answers.

    It is SABER without the reasoning traces, and so costs no more than the two answers.
    A linear probe scores each pass's states, and a small regression for each side turns both scores and a few
    plain signs into a belief.
    """

    layer: PositiveInt | None = None
    probe_c: PositiveFloat = 0.003
    belief_c: PositiveFloat = 0.1

    @property
    def needs(self) -> set[Capability]:
        return {"states", "logprobs"}

    def prepare(self, lm: Backbone, queries: Sequence[Query]) -> None:
        lm.paths(queries, layers=[self._choose_layer(lm)])

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        examples, layer = [*train, *val], self._choose_layer(lm)
        queries = [example.query for example in examples]
        both = lm.paths(queries, layers=[layer])
        sides = list(zip(_stack_states(both, layer), list_labels(examples), strict=True))
        questions = [query.question for query in queries]

        self.probes = [fit_logistic(x, right, self.probe_c) for x, right in sides]
        scores = [score_out_of_fold(x, right, questions, self.probe_c) for x, right in sides]
        evidence = _gather_evidence(queries, both, scores)
        self.beliefs = [fit_logistic(evidence, right, self.belief_c) for right in list_labels(examples)]
        return {"layer": layer, **report_fit(self.beliefs, self.probes)}

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        if not queries:
            return []
        layer = self._choose_layer(lm)
        both = lm.paths(queries, layers=[layer])
        scores = list(map(predict_log_odds, self.probes, _stack_states(both, layer)))
        return route_by_evidence(both, self.beliefs, _gather_evidence(queries, both, scores))

    def _choose_layer(self, lm: Backbone) -> int:
        return self.layer or choose_layer(lm, 0.7)


def _stack_states(both: Sequence[Paths], layer: int) -> Iterator[NDArray[Any]]:
    yield np.array([paths.pk.states[layer].ravel() for paths in both])
    yield np.array([paths.ck.states[layer].ravel() for paths in both])


def _gather_evidence(
    queries: Sequence[Query], both: Sequence[Paths], scores: Sequence[NDArray[Any]]
) -> NDArray[Any]:
    """Gather a row per query. When the answers agree, what speaks for one speaks for the other too."""
    agree = find_agreement(both)
    return np.column_stack([compute_signs(queries, both), *scores, *(agree * score for score in scores)])
