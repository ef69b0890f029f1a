"""Makes one batch of the requests that arrive together. It knows nothing of what they ask."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from threading import Condition
from time import monotonic
from typing import Generic, TypeVar

from harness.errors import Outage

Request = TypeVar("Request")
Reply = TypeVar("Reply")

# The callers of one batch tend to come back at once, and the next waits for them: at most this share of the
# time that the last took, and at most these seconds. A lone caller never waits.
_LINGER_SHARE, _LINGER_SECONDS = 0.1, 0.1


class Batcher(Generic[Request, Reply]):
    """One batch runs at a time, and takes every request that is waiting.

    `work` gives a reply or an exception for each request. Whichever caller finds it idle runs it for all, so
    a lone caller works in its own thread, where Ctrl-C reaches it.
    """

    def __init__(self, work: Callable[[Sequence[Request]], Sequence[Reply | Exception]]) -> None:
        self._work = work
        self._waiting: dict[Future[Reply], Request] = {}
        self._changed, self._busy = Condition(), False
        self._expected, self._expected_until = 0, 0.0
        self._for_coroutines = ThreadPoolExecutor(1, "harness-batches")

    @property
    def pending(self) -> int:
        """The number of requests that are waiting, or are in the batch under way."""
        return len(self._waiting)

    def ask(self, request: Request) -> Reply:
        future = self._add(request)
        try:
            self._wait_or_work(future)
        finally:
            future.cancel()
        return future.result()

    async def aask(self, request: Request) -> Reply:
        """Ask from a coroutine. A request that is cancelled before its batch begins is never worked on."""
        future = self._add(request)
        self._for_coroutines.submit(copy_context().run, self._wait_or_work, future)
        return await asyncio.wrap_future(future)

    def _add(self, request: Request) -> Future[Reply]:
        future: Future[Reply] = Future()
        with self._changed:
            self._waiting[future] = request
            if self.pending == self._expected:
                self._changed.notify_all()
        return future

    def _wait_or_work(self, future: Future[Reply]) -> None:
        """Wait until another caller's batch has answered the request, or else run the next batch here."""
        with self._changed:
            self._changed.wait_for(lambda: future.done() or not self._busy)
            if future.done():
                return
            self._busy = True
        try:
            self._run(self._gather())
        finally:  # After an interruption the others' requests are still waiting, and one of them takes over.
            with self._changed:
                self._waiting = {f: request for f, request in self._waiting.items() if not f.done()}
                self._busy = False
                self._changed.notify_all()

    def _gather(self) -> dict[Future[Reply], Request]:
        with self._changed:
            patience = self._expected_until - monotonic()
            self._changed.wait_for(lambda: self.pending >= self._expected, patience)
            return {future: request for future, request in self._waiting.items() if not future.cancelled()}

    def _run(self, batch: dict[Future[Reply], Request]) -> None:
        started = monotonic()
        outcomes = self._work_or_halve(list(batch.values()))
        with self._changed:
            self._expected = self.pending
            self._expected_until = monotonic() + min(_LINGER_SHARE * (monotonic() - started), _LINGER_SECONDS)
            for future, outcome in zip(batch, outcomes, strict=True):
                with suppress(InvalidStateError):  # its caller has given up
                    if isinstance(outcome, Exception):
                        future.set_exception(outcome)
                    else:
                        future.set_result(outcome)
                del self._waiting[future]

    def _work_or_halve(self, requests: Sequence[Request]) -> Sequence[Reply | Exception]:
        """A batch that fails is halved until the requests at fault stand alone."""
        try:
            return self._work(requests)
        except Exception as error:
            if len(requests) <= 1:
                return [error] * len(requests)
            if isinstance(error, Outage):  # whose full message may quote one caller's text to the others
                return [error.without_quotes() for _ in requests]
        half = len(requests) // 2
        return [*self._work_or_halve(requests[:half]), *self._work_or_halve(requests[half:])]
