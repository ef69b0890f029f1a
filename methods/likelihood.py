"""A control for gates: how likely a backbone that only reads finds a response."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from harness import (
    Backbone,
    Capability,
    Example,
    HarnessError,
    Prediction,
    Prompt,
    Query,
    register_method,
)

from ._shared.logistic import fit_logistic, predict_log_odds
from ._shared.probes import read_context_free_states, score_out_of_fold
from ._shared.responses import (
    ENOUGH,
    ResponseGate,
    count_smaller_class,
    fit_belief,
    predict_responses,
    rank_confidences,
    report_fit,
    sort_confidences,
    split_labels,
)
from ._shared.support import LEANS, find_nearest, measure_support


@register_method("likelihood")
class Likelihood(ResponseGate):
    """A control that adds to word-overlap a response's probability under the backbone, and a probe.

    The backbone writes nothing, and may be far smaller than the model that answered. If every row of the log
    has the system's own confidence, that is read too, and must then come with every response.
    """

    control = True

    probe_c: PositiveFloat = 0.003
    belief_c: PositiveFloat = 0.1

    @property
    def needs(self) -> set[Capability]:
        return {"scores", "states"}

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        queries, right = split_labels([*train, *val], "likelihood")
        queries = self._read(queries)
        bare = sum(query.confidence is None for query in queries)
        self.seen = None if bare else sort_confidences(queries)
        # On few labels a probe learns only their rate, so it is then fitted on none, and always says 0.
        self.probe, probed = fit_logistic(None, []), np.zeros(len(queries))
        if count_smaller_class(right) >= ENOUGH:
            states = _read_states(lm, queries)
            self.probe = fit_logistic(states, right, self.probe_c)
            probed = score_out_of_fold(states, right, [query.question for query in queries], self.probe_c)
        evidence = self._gather_evidence(lm, queries, probed)
        leans = [*LEANS, *[0] * (evidence.shape[1] - len(LEANS))]  # only support is trusted beforehand
        self.belief = fit_belief(evidence, right, leans, self.belief_c)
        unread = f"the system's confidence is not read, as {bare:,} of {len(queries):,} responses have none"
        return report_fit(right, [self.probe, self.belief], *([unread] if 0 < bare < len(queries) else []))

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        if not queries:
            return []
        if self.seen is not None and any(query.confidence is None for query in queries):
            raise HarnessError(
                "likelihood was fitted with the system's own confidence, and a response has none.\n"
                "Give a confidence with each response, or fit it on a log without them."
            )
        read = self._read(queries)
        probed = predict_log_odds(self.probe, _read_states(lm, read))
        return predict_responses(queries, self.belief, self._gather_evidence(lm, read, probed))

    def _gather_evidence(self, lm: Backbone, queries: Sequence[Query], probed: NDArray[Any]) -> NDArray[Any]:
        own = [] if self.seen is None else [rank_confidences(queries, self.seen)]
        return np.column_stack([measure_support(queries), _score_likelihoods(lm, queries), probed, *own])


def _read_states(lm: Backbone, queries: Sequence[Query]) -> NDArray[Any]:
    return read_context_free_states(lm, [q.question for q in queries], [q.response or "" for q in queries])


def _score_likelihoods(lm: Backbone, queries: Sequence[Query]) -> NDArray[Any]:
    """Give a row per response: its probability after the nearest passage, and what that adds in nats.

    The gain is given for the mean token and for the first, where a short answer is chosen: the rest follows.
    """
    scores = lm.score([pair for query in queries for pair in _list_readings(query)], stage="responses read")
    return np.array(
        [
            (math.exp(sum(helped)), fmean(helped) - fmean(alone), helped[0] - alone[0])
            for alone, helped in zip(scores[::2], scores[1::2], strict=True)
        ]
    )


def _list_readings(query: Query) -> list[tuple[Prompt, str]]:
    """List the response after the bare question, and after a passage too. A last full stop is only style."""
    response, asked = (query.response or "").strip().removesuffix("."), f"Question: {query.question}\nAnswer:"
    passage = find_nearest(query.passages, query.question, response)
    return [(Prompt(text, chat=False), f" {response}") for text in (asked, f"{passage}\n\n{asked}".lstrip())]
