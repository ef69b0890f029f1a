from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from harness import Array, Backbone, Capability, Example, Method, Prediction, Query, Span, register_method

from ._shared.logistic import fit_logistic
from ._shared.signs import list_labels, report_fit, route_by_evidence


@register_method("lookback-lens")
class LookbackLens(Method):
    """Learn which answer to trust from how much the model attends to the passage, rather than to its own
    words, while it answers (Chuang et al., 2024).
    """

    probe_c: PositiveFloat = 0.01

    @property
    def needs(self) -> set[Capability]:
        return {"attention"}

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        examples = [*train, *val]
        ratios = _compute_ratios(lm, [example.query for example in examples])
        self.beliefs = [fit_logistic(ratios, right, self.probe_c) for right in list_labels(examples)]
        return report_fit(self.beliefs)

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        ratios = _compute_ratios(lm, queries)
        return route_by_evidence(lm.paths(queries), self.beliefs, ratios) if queries else []


def _compute_ratios(lm: Backbone, queries: Sequence[Query]) -> Array:
    """Give a row per query: each head's lookback ratio, averaged over the tokens of CK."""
    pairs = [(_find_context(lm, q), p.ck.text) for q, p in zip(queries, lm.paths(queries), strict=True)]
    both = zip(lm.attention(pairs, mean=True), lm.attention(pairs, on="reply", mean=True), strict=True)
    ratios = (context / np.maximum(context + reply, 1e-30) for context, reply in both)
    return np.array([each.sum(0).ravel() / max(len(each), 1) for each in ratios])


def _find_context(lm: Backbone, query: Query) -> Span:
    """Find the context, which comes before the question. If there is none, the whole message stands in."""
    prompt, context = lm.prompt("ck", query), query.context.strip()
    start = prompt.text.rfind(context, 0, len(prompt.text) - len(query.question))
    return Span(prompt, start, start + len(context)) if context else Span(prompt)
