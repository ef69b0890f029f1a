"""Trying a fitted method on rows that it has not learned from."""

import logging
from collections.abc import Sequence

from harness.data.own.record import Judged
from harness.deployment.fitted import identify
from harness.pipeline.checked_method import CheckedMethod
from harness.pipeline.fitting import make_attempts
from harness.pipeline.session import EvaluationSession
from harness.pipeline.tuning import Attempt
from harness.plugins.method import Prediction
from harness.plugins.task import Instance

log = logging.getLogger(__name__)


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
        known |= {q: Prediction(q.response, judged[gate, q]) for q in queries if (gate, q) in judged}
    new = [query for query in queries if query not in known]
    known.update(zip(new, method.predict(new, abstain=True), strict=True))
    return make_attempts(method, session.grader, rows, [known[row.query] for row in rows])
