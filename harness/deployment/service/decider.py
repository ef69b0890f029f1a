"""Asks the gate that is being served, keeps account of its decisions, and replaces it on request."""

import asyncio
import logging
import math
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from statistics import fmean
from typing import Any

from fastapi import HTTPException

from harness.backbone.pausing import Paused
from harness.config import ServeConfig
from harness.core.query import Query
from harness.deployment.fitted import Answer, Fitted
from harness.deployment.service.drift import WINDOW, Drift
from harness.deployment.service.metrics import Metrics
from harness.deployment.service.record import Record
from harness.deployment.service.turns import ROOM, Turns, measure_size
from harness.errors import HarnessError, Outage, first_line

log = logging.getLogger(__name__)


class Decider:
    """Holds the `fitted` method that `load` returned last, until `close`."""

    def __init__(self, load: Callable[[], Fitted], config: ServeConfig, metrics: Metrics) -> None:
        self._load, self._config, self._metrics, self._turns = load, config, metrics, Turns()
        self.record = None if config.record is None else Record(config.record, metrics.unrecorded.inc)
        self.ready = False
        self._take_up(load())
        metrics.drift.set_function(lambda: self._drift.level)
        metrics.coverage.set_function(lambda: fmean(self._shown or [math.nan]))

    async def warm_up(self) -> None:
        await _try_out(self.fitted)
        self.ready = True

    async def reload(self) -> None:
        """Load the folder again. The old method answers until the new one has worked, or if it does not."""
        spare = await asyncio.to_thread(self._load)
        try:
            await _try_out(spare)
            async with self._turns.take(ROOM):
                new, spare = spare, self.fitted
                self._take_up(new)
        finally:
            await asyncio.to_thread(spare.close)

    def close(self) -> None:
        self.fitted.close()

    def check_tau(self, tau: float | None) -> None:
        if tau is not None and self.fitted.guaranteed and not self._config.allow_tau:
            raise HTTPException(
                403,
                'this gate promises a risk, which a "tau" of the caller\'s would break.\n'
                "Leave it out, or start the service with --allow-tau.",
            )

    async def decide(self, query: Query, tau: float | None, needs_passages: bool = False) -> dict[str, Any]:
        """Return the fields of the gate's `Answer`, and those that the service adds to them."""
        fitted, answer = await self._ask(query, tau)
        unfounded = query.response is not None and not query.context.strip()
        shown = answer.answer is not None and not (unfounded and needs_passages)
        decision: dict[str, Any] = asdict(answer) | {
            "answer": query.response if self._config.shadow else answer.answer if shown else None,
            "id": uuid.uuid4().hex,
            "shown": shown,
            "guaranteed": fitted.guaranteed and tau is None and not self._config.shadow,
            "warning": "there was no passage to judge the response against" if unfounded else None,
        }
        self._count(answer.confidence, shown, tau)
        if self.record:
            await self.record.add_decision(
                decision["id"],
                question=query.question,
                context=query.passages,
                response=query.response,
                gate=fitted.identity,
                gate_confidence=answer.confidence,
                shown=shown,
                **({} if query.confidence is None else {"confidence": query.confidence}),
            )
        return decision

    async def _ask(self, query: Query, tau: float | None) -> tuple[Fitted, Answer]:
        """Half of the time may go on waiting for a turn, so that no work begins on a request about to end."""
        seconds, size = self._config.patience, measure_size(query)
        given: dict[str, Any] = {"response": query.response, "confidence": query.confidence, "tau": tau}
        try:
            async with asyncio.timeout(seconds):
                while True:
                    with suppress(Paused):  # It then waits for another turn.
                        async with self._turns.take(size, seconds / 2):
                            self.check_tau(tau)  # The gate may have been replaced during the wait.
                            return self.fitted, await self.fitted.aask(
                                query.question, query.passages, **given
                            )
        except TimeoutError:
            raise Outage(f"the model gave no answer within {seconds:g} seconds.\nTry again later.") from None

    def _take_up(self, fitted: Fitted) -> None:
        self.fitted, self._drift = fitted, Drift(fitted.confidence_quantiles, fitted.confidence_count)
        self._shown: deque[bool] = deque(maxlen=WINDOW)
        self._metrics.coverage_at_fit.set(math.nan if fitted.coverage is None else fitted.coverage)

    def _count(self, confidence: float | None, shown: bool, tau: float | None) -> None:
        if tau is None:
            (self._metrics.answers if shown else self._metrics.abstentions).inc()
            self._shown.append(shown)
        else:
            self._metrics.own_tau.inc()
        if self._drift.add(confidence):
            log.warning(
                "drift: %s. Check the retriever and the model. If you expected this change, fit the gate "
                "again: a promise of risk does not hold for changed traffic",
                self._drift.describe(),
            )


async def _try_out(fitted: Fitted) -> None:
    """Ask a question that no cache holds, which loads just the weights that the method uses."""
    code = uuid.uuid4().hex[:8]
    text = f"The next code is {code}."
    extra: dict[str, Any] = {"response": text, "confidence": 0} if fitted.judges_responses else {}
    try:
        await fitted.aask(f"What follows {code}?", f"After {code} comes {code}.", **extra)
    except Outage:
        raise
    except HarnessError as error:
        log.warning(
            "the method refused a trial question, so its weights may load only at the first request: %s",
            first_line(error),
        )
