from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness import Backbone, Capability, Example, Method, Prediction, Prompt, Query, register_method

from ._shared.logistic import count_parameters, fit_logistic, predict_chance, warn_of_one_class
from ._shared.true_or_false import make_truth_prompt, score_truth

IS_IT_SUFFICIENT = (
    "Context: {0.context}\n\nQuestion: {0.question}\n\n"
    "Does the context hold enough information to answer the question? Reply with one word: True or False."
)


@register_method("sufficient-context")
class SufficientContext(Method):
    """Always take the answer from the passage, with a confidence that rises if the model says that the
    passage is enough and that the answer is true (Joren et al., 2025).

    A logistic regression for "CK is right" turns those two probabilities into the confidence.
    """

    exact = ("cf", "kf", "mfs")

    @property
    def needs(self) -> set[Capability]:
        return {"scores"}

    def prepare(self, lm: Backbone, queries: Sequence[Query]) -> None:
        _rate(lm, queries)

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        examples = [*train, *val]
        self.model = fit_logistic(_rate(lm, [e.query for e in examples]), [e.ck_right for e in examples])
        return {
            "trainable_parameters": count_parameters(self.model),
            "warnings": warn_of_one_class(self.model),
        }

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        ratings = _rate(lm, queries)
        rows = zip(
            lm.paths(queries), predict_chance(self.model, ratings).tolist(), ratings.tolist(), strict=True
        )
        return [
            Prediction(paths.ck.text, confidence, "ck", {"sufficient": sufficient, "p_true": true})
            for paths, confidence, (sufficient, true) in rows
        ]


def _rate(lm: Backbone, queries: Sequence[Query]) -> NDArray[np.float64]:
    """Give a row per query: the chances that the model calls the context sufficient and CK's answer true."""
    prompts = []
    for query, paths in zip(queries, lm.paths(queries), strict=True):
        prompts.append(Prompt(IS_IT_SUFFICIENT.format(query)))
        prompts.append(make_truth_prompt(query.question, paths.ck.text, query.context))
    return np.reshape(score_truth(lm, prompts), (-1, 2))
