"""Trying a fitted method on rows that it has not learned from."""

import logging
from collections.abc import Mapping, Sequence
from itertools import islice

from harness.core.query import Query
from harness.data.own.record import Judged
from harness.deployment.fitted import identify
from harness.pipeline.checked_method import CheckedMethod
from harness.pipeline.fitting import make_attempts
from harness.pipeline.session import EvaluationSession
from harness.pipeline.tuning import Attempt
from harness.plugins.method import Prediction
from harness.plugins.task import Instance

log = logging.getLogger(__name__)

_SPOT_CHECKS = 5
_ROUNDING = 0.01


def try_rows(
    session: EvaluationSession, method: CheckedMethod, rows: Sequence[Instance], judged: Judged
) -> list[Attempt]:
    """Returns an attempt for each row. What the same gate has `judged` in the service is not judged again.

    A row that is too long for the backbone gets no answer, as in the service.
    """
    queries = {row.query: None for row in rows}
    known = {query: Prediction(None) for query in queries if session.is_too_long(query)}
    if known:
        log.warning("rows that are too long for the backbone, and count as withheld: %s", f"{len(known):,}")
    if judged and method.instance.pretrained:
        gate = identify(method.recipe, method.instance, session.backend.card.revision)
        recorded = {q: judged[gate, q] for q in queries if (gate, q) in judged and q not in known}
        if _agrees(method, recorded):
            known |= {query: Prediction(query.response, each) for query, each in recorded.items()}
    new = [query for query in queries if query not in known]
    known.update(zip(new, method.predict(new, abstain=True), strict=True))
    return make_attempts(method, session.grader, rows, [known[row.query] for row in rows])


def _agrees(method: CheckedMethod, recorded: Mapping[Query, float]) -> bool:
    """Judges a few rows again, since a gate's identity covers neither a second model nor built-in code."""
    few = list(islice(recorded, _SPOT_CHECKS))
    again = zip(few, method.predict(few, abstain=True), strict=True)
    return all(abs((p.confidence or 0) - recorded[query]) <= _ROUNDING for query, p in again)
