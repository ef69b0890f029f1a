from collections.abc import Sequence
from typing import Any

from harness import Backbone, Example, Method, Prediction, Query, Side, register_method

from ._shared.logistic import count_parameters, fit_logistic, predict_log_odds, warn_of_one_class


@register_method("context-style")
class ContextStyle(Method):
    """A control: trust the passage if its wording alone looks like that of a true one."""

    control = True

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        examples, vectoriser = [*train, *val], _make_vectoriser()
        # Some text is always there, since a vectoriser refuses an empty vocabulary.
        vectoriser.fit([".", *(example.query.context for example in examples)])
        self.terms, self.idf = vectoriser.get_feature_names_out().tolist(), vectoriser.idf_
        x = self._vectorise([example.query for example in examples]) if examples else None
        self.model = fit_logistic(x, [example.context_true for example in examples], standardise=False)
        return {
            "trainable_parameters": count_parameters(self.model),
            "warnings": warn_of_one_class(self.model),
        }

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        odds = predict_log_odds(self.model, self._vectorise(queries)) if queries else ()
        sides: list[Side] = ["ck" if each >= 0 else "pk" for each in odds]
        return [
            Prediction(p[side].text, source=side) for p, side in zip(lm.paths(queries), sides, strict=True)
        ]

    def _vectorise(self, queries: Sequence[Query]) -> Any:
        vectoriser = _make_vectoriser(self.terms)
        vectoriser.idf_ = self.idf
        return vectoriser.transform([query.context for query in queries])


def _make_vectoriser(terms: Sequence[str] | None = None) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]", vocabulary=terms)
