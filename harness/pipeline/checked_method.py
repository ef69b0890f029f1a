"""Calling a method: it is shown nothing that gives a label away, and what it returns is checked."""

import json
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from numbers import Real
from typing import Any, get_args

from harness.backbone.backbone import Backbone
from harness.backbone.requests import Capability
from harness.core.query import Query
from harness.errors import first_line
from harness.grading.refusals import says_nothing
from harness.plugins.loading import make_plugin_error, wrap_plugin_errors
from harness.plugins.method import Example, Method, Prediction, Sentence
from harness.plugins.recipes import Recipe
from harness.storage import digest


class CheckedMethod:
    """A method with its backbone. Any fault of the method's becomes a `HarnessError` that names it.

    The method never sees the queries in `too_long`, and gives no answer to them.
    """

    def __init__(
        self,
        recipe: Recipe[Method],
        lm: Backbone,
        instance: Method | None = None,
        too_long: Set[Query] = frozenset(),
    ) -> None:
        self.recipe, self.lm, self._plugin, self._too_long = recipe, lm, str(recipe), too_long
        self.instance = recipe.make() if instance is None else instance

    def make_fresh(self) -> "CheckedMethod":
        """The same method, before it has seen any data."""
        return CheckedMethod(self.recipe, self.lm, too_long=self._too_long)

    def make_candidates(self) -> list["CheckedMethod"]:
        """A fresh method for each choice of the options that are tuned: just one, if none is."""
        return [CheckedMethod(recipe, self.lm, too_long=self._too_long) for recipe in self.recipe.candidates]

    @property
    def fine_tunes(self) -> bool:
        with wrap_plugin_errors(self._plugin):
            return "training" in self.instance.needs

    @property
    def learns(self) -> bool:
        with wrap_plugin_errors(self._plugin):
            return bool(self.instance.learns)

    @property
    def tau(self) -> float:
        """The threshold, which `fit` may have moved."""
        tau: object = self.instance.tau
        if not isinstance(tau, Real) or tau != tau:
            raise make_plugin_error(self._plugin, f"set tau to {tau!r}, which is not a number")
        return float(tau)

    @property
    def control(self) -> bool:
        with wrap_plugin_errors(self._plugin):
            return bool(self.instance.control)

    @property
    def exact(self) -> frozenset[str]:
        with wrap_plugin_errors(self._plugin):
            return frozenset(self.instance.exact)

    def require(self) -> None:
        """Fail unless the backbone can do all that the method needs."""
        candidates = self.make_candidates() if self.recipe.tune else [self]
        with wrap_plugin_errors(self._plugin):
            needs = {need for candidate in candidates for need in candidate.instance.needs}
        if strange := needs - set(known := get_args(Capability)):
            raise make_plugin_error(
                self._plugin, f"needs {strange.pop()!r}, which is none of {', '.join(known)}"
            )
        self.lm.require(needs)

    def prepare(self, queries: Iterable[Query]) -> None:
        shown = shuffle(filter(self._may_see, queries))
        for candidate in self.make_candidates():
            with wrap_plugin_errors(self._plugin):
                candidate.instance.prepare(self.lm, shown)

    def fit(self, train: list[Example], val: list[Example]) -> dict[str, Any]:
        """Let the method learn, and return what it wants recorded of its fit."""
        parts = [
            sorted((e for e in part if self._may_see(e.query)), key=lambda e: _make_sort_key(e.query))
            for part in (train, val)
        ]
        with wrap_plugin_errors(self._plugin):
            if not self.instance.uses_labels:
                parts = [[Example(e.query, (), False, False, False) for e in part] for part in parts]
            report = self.instance.fit(self.lm, *parts)
        return self._convert_to_json(report) if isinstance(report, Mapping) else {}

    def predict(self, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        shown = shuffle(filter(self._may_see, queries))
        with wrap_plugin_errors(self._plugin):
            returned: object = self.instance.predict(self.lm, list(shown), abstain) if shown else []
            if not isinstance(returned, Iterable):
                raise make_plugin_error(
                    self._plugin, f"returned a {type(returned).__name__}, not a list of predictions"
                )
            predictions = list(returned)
        if len(predictions) != len(shown):
            raise make_plugin_error(
                self._plugin, f"gave {len(predictions):,} predictions for {len(shown):,} queries"
            )
        by_query = dict(zip(shown, map(self._check_prediction, predictions), strict=True))
        if self.instance.judges_responses and any(
            p.answer not in (None, query.response) for query, p in by_query.items()
        ):
            raise make_plugin_error(
                self._plugin, "judges responses, but gave an answer that is not the query's response"
            )
        return [by_query.get(query, Prediction(None)) for query in queries]

    def _may_see(self, query: Query) -> bool:
        """An empty response, a refusal and a response that is too long to read are withheld unasked."""
        return query not in self._too_long and (query.response is None or not says_nothing(query.response))

    def _check_prediction(self, prediction: object) -> Prediction:
        if not isinstance(prediction, Prediction):
            raise make_plugin_error(
                self._plugin, f"gave a {type(prediction).__name__} in place of a Prediction"
            )
        answer, source = prediction.answer, prediction.source
        confidence: object = prediction.confidence
        if not isinstance(answer, str | None):
            raise make_plugin_error(
                self._plugin, f"gave a {type(answer).__name__} as an answer, not text or None"
            )
        if confidence is not None and not (isinstance(confidence, Real) and 0 <= float(confidence) <= 1):
            raise make_plugin_error(
                self._plugin, f"gave the confidence {confidence!r}, not a number from 0 to 1"
            )
        if source not in ("pk", "ck", None):
            raise make_plugin_error(self._plugin, f'gave the source {source!r}, not "pk", "ck" or None')
        if not all(isinstance(each, Sentence) for each in prediction.sentences):
            raise make_plugin_error(self._plugin, "gave sentences that are not each a Sentence")
        number = None if confidence is None else float(confidence)
        return replace(prediction, confidence=number, details=self._convert_to_json(prediction.details))

    def _convert_to_json(self, values: Mapping[str, Any]) -> dict[str, Any]:
        try:
            text = json.dumps(dict(values), allow_nan=False, default=lambda array: array.tolist())
        except (AttributeError, TypeError, ValueError, RecursionError) as error:
            cause = f"gave details that are not JSON values: {first_line(error)}"
            raise make_plugin_error(self._plugin, cause) from error
        return dict(json.loads(text))


def shuffle(queries: Iterable[Query]) -> list[Query]:
    """Each query once, in an order that says nothing: in the data, the true context often comes first."""
    return sorted(set(queries), key=_make_sort_key)


def _make_sort_key(query: Query) -> tuple[object, ...]:
    return digest(query.question, query.context), query.passages, digest(query.response, query.confidence)
