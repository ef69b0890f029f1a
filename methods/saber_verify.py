"""SABER's decision from evidence that a passage's style cannot touch.

With SmolLM2-360M on DynamicQA and NQ-Swap, these add nothing clear: logistic probes, probes on the answer
passes or on the difference of the two answers, other layers, fewer signs, one regression for both sides,
centring on the new task, and backing off to `signals` far from the training data.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from harness import (
    Backbone,
    Capability,
    Example,
    Method,
    Paths,
    Prediction,
    Query,
    register_method,
    words_overlap,
)

from ._shared.logistic import fit_logistic, predict_log_odds
from ._shared.probes import assign_folds, fit_mass_mean, read_context_free_states
from ._shared.signs import compute_signs, list_labels, report_fit, route_by_evidence

NO_QUESTION = Query("N/A", "")
NO_PAIRS = "the probe needs two training questions with different gold answers, so it is left out"


@register_method("saber-verify")
class SaberVerify(Method):
    """Learn as `signals` does, and also from whether the model finds each answer plausible when it reads that
    answer without the passage.

    Each answer is read after the bare question, and scored by a probe. The beliefs also see how much more
    probable the question makes it.
    """

    belief_c: PositiveFloat = 0.1

    @property
    def needs(self) -> set[Capability]:
        return {"states", "logprobs", "scores"}

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        examples = [*train, *val]
        asked, golds, swapped = _make_pairs(examples)
        true, false = read_context_free_states(lm, asked, golds), read_context_free_states(lm, asked, swapped)
        self.probe = fit_mass_mean(true, false)

        # A probe is too sure of the questions that it has seen, so the beliefs learn from ones that have not.
        queries = [example.query for example in examples]
        both, folds = lm.paths(queries), assign_folds([query.question for query in queries])
        states, scores = _read_states(lm, queries, both), np.zeros((2, len(queries)))
        for fold in set(folds.tolist()):
            held, others = folds == fold, assign_folds(asked) != fold
            probe = fit_mass_mean(true[others], false[others])
            scores[:, held] = [predict_log_odds(probe, x[held]) for x in states]

        evidence = _gather_evidence(lm, queries, both, list(scores))
        self.beliefs = [fit_logistic(evidence, right, self.belief_c) for right in list_labels(examples)]
        facts = {"pairs": len(asked), **report_fit(self.beliefs, [self.probe])}
        if not asked:
            facts["warnings"].append(NO_PAIRS)
        return facts

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        if not queries:
            return []
        both = lm.paths(queries)
        scores = [predict_log_odds(self.probe, x) for x in _read_states(lm, queries, both)]
        return route_by_evidence(both, self.beliefs, _gather_evidence(lm, queries, both, scores))


def _make_pairs(examples: Sequence[Example]) -> tuple[list[str], list[str], list[str]]:
    """Return questions, their gold answers, and wrong ones: the gold of the next question, alphabetically.

    Questions that begin alike tend to want the same kind of answer. And since a question or an answer is as
    often true as false, the probe can learn only whether the two belong together, and not the domain.
    """
    gold = {example.query.question: example.answers for example in examples if example.answers}
    ring = sorted(gold)
    swapped = {question: gold[following][0] for question, following in pairwise(ring + ring[:1])}
    asked = [question for question in ring if not words_overlap(swapped[question], gold[question])]
    return asked, [gold[question][0] for question in asked], [swapped[question] for question in asked]


def _read_states(lm: Backbone, queries: Sequence[Query], both: Sequence[Paths]) -> list[NDArray[Any]]:
    """Read the states of the PK answers, and those of the CK answers."""
    questions = [query.question for query in queries]
    answers = [paths.pk.text for paths in both], [paths.ck.text for paths in both]
    return [read_context_free_states(lm, questions, texts) for texts in answers]


def _gather_evidence(
    lm: Backbone, queries: Sequence[Query], both: Sequence[Paths], scores: Sequence[NDArray[Any]]
) -> NDArray[Any]:
    """Gather a row per query. A rare name is improbable even when right, so the question's gain counts."""

    def recall(questions: Sequence[Query], answers: Sequence[str]) -> NDArray[Any]:
        pairs = [(lm.prompt("pk", query), answer) for query, answer in zip(questions, answers, strict=True)]
        return np.array([sum(logprobs) for logprobs in lm.score(pairs, stage="answers recalled")])

    pk, ck = [paths.pk.text for paths in both], [paths.ck.text for paths in both]
    pk_recall, ck_recall = np.array([sum(paths.pk.logprobs) for paths in both]), recall(queries, ck)
    unasked = [NO_QUESTION] * len(queries)
    gains = pk_recall - recall(unasked, pk), ck_recall - recall(unasked, ck)
    return np.column_stack([compute_signs(queries, both), ck_recall, *gains, *scores])
