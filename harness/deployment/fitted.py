"""A saved method at work on new questions."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from threading import Lock
from typing import Any, Self

from harness.backbone.progress import show_progress
from harness.backbone.session import Session
from harness.core.query import Context, Query, Side
from harness.deployment.batching import Batcher
from harness.errors import HarnessError, TooLong, some
from harness.pipeline.checked_method import CheckedMethod
from harness.pipeline.planning import Needs
from harness.plugins.method import SUPPORTED, Method, Prediction, Sentence
from harness.plugins.recipes import Recipe
from harness.plugins.task import is_finite, is_text
from harness.scoring.records import Threshold
from harness.storage import digest

# What stands in an answer's place where there must be text.
ABSTENTION = "I cannot answer that reliably."


@dataclass(frozen=True)
class Answer:
    """A fitted method's reply to a question. What the method does not give is None.

    `answer` is None for an abstention. `source` is "pk" if the model's memory was trusted, "ck" if the
    context was, and None for an abstention. `confidence` is in the answer, even one that was withheld.
    `beliefs` maps "pk" and "ck" to the chance that each is right, and `details` is all else that it reports.
    A gate that judges each sentence of a response gives its verdicts as `sentences`.
    """

    answer: str | None
    source: Side | None
    confidence: float | None
    beliefs: Mapping[str, float] | None
    details: Mapping[str, Any]
    sentences: Sequence[Sentence] = ()

    def __str__(self) -> str:
        lines = ["abstained" if self.answer is None else f"answer: {self.answer}"]
        lines += [f"source: {self.source}"] if self.source else []
        lines += [] if self.confidence is None else [f"confidence: {self.confidence:.2f}"]
        lines += [f"belief in {side}: {belief:.2f}" for side, belief in (self.beliefs or {}).items()]
        return "\n".join([*lines, *self._explain()])

    def _explain(self) -> Iterator[str]:
        """List the sentences. Of a withheld response, those that fail are marked, or else the weakest."""
        weakest = min((sentence.support for sentence in self.sentences), default=0)
        for sentence in self.sentences:
            mark = "fails" if sentence.support < SUPPORTED else "weakest" * (sentence.support == weakest)
            text, evidence = (" ".join((each or "").split()) for each in (sentence.text, sentence.evidence))
            yield f"\n{mark if self.answer is None else '':8}support {sentence.support:.2f}: {text}"
            if sentence.passage is None:
                yield f"{'':8}nothing in the passages is near it"
            else:
                yield f"{'':8}passage {sentence.passage + 1} says: {evidence}"


@dataclass(frozen=True)
class _Request:
    """One caller's queries. `threshold` is None in answer mode."""

    queries: Sequence[Query]
    threshold: Threshold | None
    progress: bool = False

    def answers(self, predictions: Iterable[Prediction]) -> list[Answer]:
        return [_make_answer(prediction, self.threshold) for prediction in predictions]


class Fitted:
    """A fitted method, as `load` returns it. It holds the model until `close`, or the end of a `with` block.

    Threads and coroutines may share it. Calls that arrive together are one batch, in which a bad one fails
    alone. `name` is the method's, `guaranteed` says whether the promise of `max_risk` holds, `coverage` is
    the share that the fit expected to answer, if known, and `judges_responses` says whether it is asked about
    another system's answers.
    """

    def __init__(
        self,
        session: Session,
        recipe: Recipe[Method],
        method: Method,
        threshold: Threshold,
        coverage: float | None = None,
        confidence_quantiles: Sequence[float] = (),
        confidence_count: int = 0,
    ) -> None:
        self._session, self._recipe, self._method, self._threshold = session, recipe, method, threshold
        self._turn, self._needs, self._batcher = Lock(), Needs(recipe), Batcher(self._work)
        self.name, self.guaranteed, self.coverage = recipe.name, threshold.guaranteed, coverage
        self.judges_responses, self.uses_backbone = self._needs.responses, self._needs.backbone
        # The confidences of rows that the fit did not learn from, which the service's alarm compares with.
        self.confidence_quantiles, self.confidence_count = confidence_quantiles, confidence_count

    def ask(
        self,
        question: str,
        context: Context,
        *,
        abstain: bool = True,
        response: str | None = None,
        confidence: float | None = None,
        tau: float | None = None,
    ) -> Answer:
        """The answer to a question, given one passage or a list. With `abstain=False` it is not withheld.

        A method that judges responses takes another system's `response`, with that system's `confidence` if
        it has one, and gives the response back or withholds it. `tau` replaces the fit's threshold for this
        call, and no risk is then guaranteed.
        """
        query = Query(question, context, response=response, confidence=confidence)
        return self.ask_many([query], abstain=abstain, tau=tau)[0]

    async def aask(
        self,
        question: str,
        context: Context,
        *,
        abstain: bool = True,
        response: str | None = None,
        confidence: float | None = None,
        tau: float | None = None,
    ) -> Answer:
        """`ask` for a coroutine. The work is done in another thread, so the event loop goes on."""
        query = Query(question, context, response=response, confidence=confidence)
        (answer,) = await self._batcher.aask(self._make_request([query], abstain, tau))
        return answer

    def ask_many(
        self,
        queries: Iterable[Query],
        *,
        abstain: bool = True,
        tau: float | None = None,
        progress: bool = False,
    ) -> list[Answer]:
        """`ask` for each query, in one batch, which is faster than a loop. `progress` shows progress bars."""
        return self._batcher.ask(replace(self._make_request(list(queries), abstain, tau), progress=progress))

    @cached_property
    def identity(self) -> str:
        """A short hash of the method and what it learned, whatever its threshold."""
        return identify(self._recipe, self._method, self._session.backend.card.revision)

    def close(self) -> None:
        """Give back the model's memory, and close the cache."""
        with self._turn:
            self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _make_request(self, queries: Sequence[Query], abstain: bool, tau: float | None) -> _Request:
        """A request that has passed every check that needs no model, so that a bad one does not wait."""
        if odd := _list_faulty(not (is_text(q.question) and is_text(q.context)) for q in queries):
            raise HarnessError(f"question {odd} or its context is not text.\nGive both in UTF-8.")
        if empty := _list_faulty(not query.question.strip() for query in queries):
            raise HarnessError(f"question {empty} is empty.\nGive every context a question.")
        if odd := _list_faulty(not (q.response is None or is_text(q.response)) for q in queries):
            raise HarnessError(f"the response to question {odd} is not text.\nGive it in UTF-8.")
        if odd := _list_faulty(not (q.confidence is None or is_finite(q.confidence)) for q in queries):
            raise HarnessError(
                f"the confidence of question {odd} is not a finite number.\nGive one, or none."
            )
        if tau is not None and not (is_finite(tau) and 0 <= tau <= 1):
            raise HarnessError(f"tau cannot be {tau!r}.\nGive a number from 0 to 1.")
        self._needs.check(queries, [f"question {number}" for number in range(1, len(queries) + 1)])
        queries = [q if q.confidence is None else replace(q, confidence=float(q.confidence)) for q in queries]
        threshold = self._threshold if tau is None else Threshold(tau)
        return _Request(queries, threshold if abstain else None)

    def _work(self, requests: Sequence[_Request]) -> list[list[Answer] | Exception]:
        with self._turn, show_progress(any(request.progress for request in requests)):
            outcomes: dict[int, list[Answer] | Exception] = {
                at: error for at, request in enumerate(requests) if (error := self._check_length(request))
            }
            for abstain in (True, False):
                alike = {
                    at: request
                    for at, request in enumerate(requests)
                    if at not in outcomes and (request.threshold is not None) == abstain
                }
                predictions = iter(self._predict([q for r in alike.values() for q in r.queries], abstain))
                outcomes |= {at: r.answers(islice(predictions, len(r.queries))) for at, r in alike.items()}
        return [outcomes[at] for at in range(len(requests))]

    def _check_length(self, request: _Request) -> TooLong | None:
        if long := _list_faulty(self._session.is_too_long(query) for query in request.queries):
            name = self._session.backend.card.name
            return TooLong(f"the context of question {long} is too long for {name}.\nShorten it.")
        return None

    def _predict(self, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        """Predict one batch. It gets a new `Backbone`, whose meter would otherwise remember every call."""
        if not queries:
            return []
        lm = self._session.lm(self.name)
        try:
            return CheckedMethod(self._recipe, lm, self._method).predict(queries, abstain)
        finally:
            self._session.cache.release()


def identify(recipe: Recipe[Method], method: Method, revision: str) -> str:
    """A short hash of a method, its code, what it learned and its backbone's `revision`."""
    learned = json.dumps(vars(method) | {"tau": None}, sort_keys=True, default=_hash_array)
    return digest(recipe.name, recipe.code, learned, revision)[:12]


def _make_answer(prediction: Prediction, threshold: Threshold | None) -> Answer:
    details = deepcopy(dict(prediction.details))  # callers who ask the same share a prediction
    beliefs = details.pop("beliefs", None)
    if threshold and threshold.withholds(prediction.answer, prediction.confidence):
        prediction = replace(prediction, answer=None, source=None)
    sentences = tuple(prediction.sentences)
    return Answer(prediction.answer, prediction.source, prediction.confidence, beliefs, details, sentences)


def _hash_array(array: Any) -> str:
    """A method may also hold things that are not saved, such as a function. Those count by their type."""
    return hashlib.sha256(array.tobytes()).hexdigest() if hasattr(array, "tobytes") else type(array).__name__


def _list_faulty(faulty: Iterable[bool]) -> str:
    """The places of the faulty queries, counted from 1."""
    return some([str(number) for number, fault in enumerate(faulty, 1) if fault])
