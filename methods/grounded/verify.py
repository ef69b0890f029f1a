"""The gate that also asks a small language model's hidden states about each sentence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from harness import Backbone, Capability, Example, Prompt, Query, Span, register_method

from .._shared.probes import choose_layer
from .claims import Claim, find_claims
from .method import Grounded, Rated
from .weights import Floats, load_weights

_DEPTH = 0.63  # layer 19 of SmolLM2-135M's 30


@register_method("verify")
class Verify(Grounded):
    """Judge each sentence as `grounded` does, and also by the hidden states of a small language model that
    reads the passages and the response.

    The backbone writes nothing. A probe ships for SmolLM2-135M, the default here. With another backbone, the
    probe learns from your labels alone: the faster, the larger `probe_c` is.
    """

    probe_c: PositiveFloat = 0.003

    default_backbone = "smollm2-135m"

    @property
    def needs(self) -> set[Capability]:
        return {"states"}

    @property
    def uses_backbone(self) -> bool:
        return True

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        self.probe, self.scale = load_weights()["verify"].get(lm.card.model), None
        claims = [(each.query, claim) for each in (*train, *val) for claim in find_claims(each.query)]
        if claims:
            states = read_states(lm, claims)
            self.scale = {
                "mean": states.mean(0),
                "spread": np.where(states.std(0) > 0, states.std(0), np.inf),
            }
        unshipped = f"no probe ships for {lm.card.name}, so it needs many labels: or leave --backbone out"
        return super().fit(lm, train, val) | {"warnings": [] if self.probe else [unshipped]}

    def _rate(self, lm: Backbone, queries: Sequence[Query]) -> Rated:
        rated = super()._rate(lm, queries)
        claims = [
            (query, each.claim) for query, its in zip(queries, rated.claims, strict=True) for each in its
        ]
        if not claims:
            return rated
        states, odds, columns = read_states(lm, claims), rated.odds, rated.columns
        if self.probe:  # It learned from sentences, so a bare answer keeps its odds.
            probed = self.probe["grounded"] * odds + states @ self.probe["states"] + self.probe["bias"]
            odds = np.where([claim.kind == "sentence" for _, claim in claims], probed, odds)
        if self.scale:
            standard = (states - self.scale["mean"]) / self.scale["spread"]
            columns = np.hstack([columns, standard * np.sqrt(self.probe_c / self.belief_c)])
        return replace(rated, odds=odds, columns=columns)


def read_states(lm: Backbone, claims: Sequence[tuple[Query, Claim]]) -> Floats:
    """Give each claim's mean hidden state, after the passages, the question and the response so far."""
    spans = []
    for query, claim in claims:
        before = f"{query.context}\n\nQuestion: {query.question}\nAnswer: "
        text = before + (query.response or "")[: claim.end]
        spans.append(Span(Prompt(text, chat=False), len(before) + claim.start))
    layer = choose_layer(lm, _DEPTH)
    return lm.stack(lm.states(spans, [layer], "mean", stage="sentences read"), layer).astype(np.float64)
