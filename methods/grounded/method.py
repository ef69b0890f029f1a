"""The gate that judges each sentence of a response against the passages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import prod
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from harness import Backbone, Example, Method, Prediction, Query, Sentence, answer_text, register_method

from .._shared.support import Support, measure_support
from .features import Measured, measure_claims
from .framing import is_small_talk
from .weights import Floats, convert_to_chance, fit_adjustment, load_weights, rate_claim


@dataclass(frozen=True)
class Rated:
    """Each response's claims, and arrays with a row for every one of them."""

    claims: list[list[Measured]]
    shipped: Floats  # the log-odds by the shipped weights of grounded: under 0, the claim fails
    odds: Floats  # the log-odds that labels adjust
    columns: Floats  # what that adjustment weighs


@register_method("grounded")
class Grounded(Method):
    """Judge each sentence of a response by its words, its numbers and an entailment model.

    It works with no labels, and labels adjust its weights: the more so, the larger `belief_c` is. A sentence
    that the shipped weights find unsupported withholds the response, whatever the labels were. `entailment`
    is the model's hub id or folder. A response that repeats a false passage is well supported.
    """

    entailment: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    belief_c: PositiveFloat = 0.1

    judges_responses = True
    pretrained = True
    lowest_tau = 0.01

    @property
    def uses_backbone(self) -> bool:
        return False

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        self.weights, self.adjustment = load_weights()["grounded"], None
        examples = [*train, *val]
        rated = self._rate(lm, [example.query for example in examples])
        if len(rated.odds):
            owners = np.repeat(np.arange(len(examples)), list(map(len, rated.claims)))
            right = [bool(example.response_right) for example in examples]
            self.adjustment = fit_adjustment(rated.odds, rated.columns, owners, right, self.belief_c)
        return {"trainable_parameters": 0 if self.adjustment is None else len(self.adjustment)}

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        rated = self._rate(lm, queries)
        odds, fails = rated.odds, rated.shipped < 0
        if self.adjustment is not None and len(odds):
            odds = odds + rated.columns @ self.adjustment
        supports = convert_to_chance(np.where(fails, np.minimum(odds, rated.shipped), odds))
        verdicts = zip(supports.tolist(), fails.tolist(), strict=True)
        return [
            self._explain(query, claims, list(islice(verdicts, len(claims))))
            for query, claims in zip(queries, rated.claims, strict=True)
        ]

    def _rate(self, lm: Backbone, queries: Sequence[Query]) -> Rated:
        claims = measure_claims(lm, self.entailment, queries)
        odds = np.array([rate_claim(claim, self.weights) for each in claims for claim in each])
        features = np.array([claim.features for each in claims for claim in each], float)
        overlaps = np.repeat([_measure_overlaps(query) for query in queries], list(map(len, claims)), axis=0)
        return Rated(claims, odds, odds, np.column_stack([odds, features, overlaps]))

    def _explain(
        self, query: Query, claims: list[Measured], verdicts: list[tuple[float, bool]]
    ) -> Prediction:
        """A response is right if all its claims are. One that fails puts it under every threshold."""
        sentences = []
        for measured, (support, _) in zip(claims, verdicts, strict=True):
            start, end, evidence = measured.claim.start, measured.claim.end, measured.evidence
            source = (evidence.passage, evidence.nearest) if evidence.related else (None, None)
            sentences.append(Sentence((query.response or "")[start:end], start, end, support, *source))
        confidence = (
            prod(support for support, _ in verdicts) if verdicts else float(is_small_talk(query.question))
        )
        fails = any(failed for _, failed in verdicts)
        return Prediction(query.response, confidence * (self.lowest_tau if fails else 1), sentences=sentences)


def _measure_overlaps(query: Query) -> list[float]:
    """Labels may say whether a response is true, of which passages that agree on it are the best sign.

    The shares are centred, and scaled up so that the prior lets labels weigh them more than the rest.
    """
    support = Support(*measure_support([replace(query, response=answer_text(query.response or ""))])[0])
    return [3 * (share - 0.5) for share in (support.mean, support.relevant, support.names)]
