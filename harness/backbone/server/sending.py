"""This loop keeps as many requests in flight as a throttle allows. It knows nothing of HTTP."""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import Any, Generic, NamedTuple, TypeVar

from harness.backbone.server.throttle import Throttle

C = TypeVar("C")
T = TypeVar("T")


@dataclass(order=True)
class Job(Generic[C]):
    """A job is a call, with the time of its first attempt and the number of attempts that have failed.

    `answers_before` is how many calls had been answered before the last attempt that a rate limit refused.
    """

    index: int
    call: C = field(compare=False)
    started: float = field(default_factory=time.monotonic)
    failures: int = 0
    answers_before: float = math.inf


@dataclass(frozen=True)
class Pause:
    """A failed attempt is repeated after `seconds`. With `for_all`, nothing else is sent until then.

    `overload` says that fewer requests in flight might have avoided the fault.
    """

    seconds: float
    overload: bool
    for_all: bool


class _Sent(NamedTuple):
    """This is how things stood when an attempt began."""

    time: float
    round: int
    flying: int
    answers: int


async def send_all(
    calls: Iterable[C],
    attempt: Callable[[Job[C]], Coroutine[Any, Any, T | Pause]],
    throttle: Throttle,
    deliver: Callable[[tuple[int, T]], None],
) -> None:
    """Deliver each call's index and result as it comes. Calls that are repeated go before new ones.

    After an attempt raises, nothing more is sent, and the error is raised once those in flight are delivered.
    """
    new = (Job(index, call) for index, call in enumerate(calls))
    again: list[Job[C]] = []
    flying: dict[asyncio.Task[Any], tuple[Job[C], _Sent]] = {}
    pausing: dict[asyncio.Task[Any], Job[C]] = {}
    holding_all: set[asyncio.Task[Any]] = set()
    done: asyncio.Queue[asyncio.Task[Any]] = asyncio.Queue()
    failure: BaseException | None = None
    answers = 0

    def start(work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        task.add_done_callback(done.put_nowait)
        return task

    throttle.forget_latency()
    try:
        while True:
            while not (failure or holding_all) and len(flying) + len(pausing) < throttle.limit:
                if not (job := heappop(again) if again else next(new, None)):
                    break
                if answers > job.answers_before:  # The server works, and this call only waits its turn.
                    job.failures, job.answers_before = 0, math.inf
                flying[start(attempt(job))] = (
                    job,
                    _Sent(time.monotonic(), throttle.round, len(flying) + 1, answers),
                )
            if not flying and (failure or not pausing):
                break
            task = await done.get()
            if task in pausing:
                holding_all.discard(task)
                heappush(again, pausing.pop(task))
                continue
            job, sent = flying.pop(task)
            if error := task.exception():
                failure = failure or error
            elif isinstance(result := task.result(), Pause):
                job.failures += 1
                pausing[pause := start(asyncio.sleep(result.seconds))] = job
                if result.for_all:
                    holding_all.add(pause)
                    job.answers_before = sent.answers
                if result.overload:
                    throttle.back_off(sent.round, max(sent.flying, len(flying) + 1))
            else:
                answers += 1
                throttle.record(sent.round, sent.flying, time.monotonic() - sent.time)
                deliver((job.index, result))
    finally:
        for task in (*flying, *pausing):
            task.cancel()
    if failure:
        raise failure
