"""Lets requests at the gate a few at a time, in their order of arrival."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException

from harness.core.query import Query

# A batch cannot be stopped once it has begun, and answers nobody until it ends. So one holds about this many
# characters of responses, which is some seconds of an entailment model's work on a CPU.
ROOM = 3000


def measure_size(query: Query) -> int:
    """Guess a gate's work. A method that writes its own answer gains from large batches, so counts little."""
    return 1 if query.response is None else 1 + len(query.response) + len(query.context) // 10


class Turns:
    def __init__(self) -> None:
        self._line, self._left, self._taken = asyncio.Lock(), asyncio.Event(), 0

    @asynccontextmanager
    async def take(self, size: int, patience: float | None = None) -> AsyncIterator[None]:
        """Wait for room, for at most `patience` seconds. What fills the room by itself goes alone."""
        try:
            async with asyncio.timeout(patience), self._line:
                while self._taken and self._taken + size > ROOM:
                    self._left.clear()
                    await self._left.wait()
        except TimeoutError:
            message = f"the gate was busy with other requests for {patience:g} seconds.\nTry again later."
            raise HTTPException(503, message, {"Retry-After": "1"}) from None
        self._taken += size
        try:
            yield
        finally:
            self._taken -= size
            self._left.set()
