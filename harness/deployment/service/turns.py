"""Lets requests at the gate a few at a time, in their order of arrival."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import regex
from fastapi import HTTPException

from harness.backbone.pausing import pause_after
from harness.core.query import Query

# A batch answers nobody until it ends. So it holds about this many sentences of responses, which are some
# seconds of an entailment model's work on a CPU. A longer response is paused after each slice of time.
ROOM = 30
SLICE_SECONDS = 3

SENTENCE_LENGTH = 100
_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}\n](?<!\.(?=\w))\W*+")


def count_sentences(text: str) -> int:
    """Count roughly, by stops and line ends."""
    return len(_SENTENCE_END.findall(text))


def measure_size(query: Query) -> float:
    """Guess a gate's work, in sentences. A method that writes its own answer gains from large batches."""
    if query.response is None:
        return 0.01
    sentences = max(count_sentences(query.response), len(query.response) / SENTENCE_LENGTH)
    return 0.01 + sentences + len(query.context) / (10 * SENTENCE_LENGTH)


class Turns:
    def __init__(self) -> None:
        self._line, self._left, self._taken = asyncio.Lock(), asyncio.Event(), list[float]()

    @asynccontextmanager
    async def take(self, size: float, patience: float | None = None) -> AsyncIterator[None]:
        """Wait for room, for at most `patience` seconds. What exceeds the room goes alone, for a slice."""
        try:
            async with asyncio.timeout(patience), self._line:
                while self._taken and sum(self._taken) + size > ROOM:
                    self._left.clear()
                    await self._left.wait()
        except TimeoutError:
            message = f"the gate was busy with other requests for {patience:g} seconds.\nTry again later."
            raise HTTPException(503, message, {"Retry-After": "1"}) from None
        self._taken.append(size)
        try:
            with pause_after(SLICE_SECONDS if size > ROOM else math.inf):
                yield
        finally:
            self._taken.remove(size)
            self._left.set()
