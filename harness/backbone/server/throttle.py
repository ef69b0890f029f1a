"""The throttle finds how many requests to keep in flight, from how long their answers take.

It works in rounds. A round measures the latency at one limit, and chooses the limit of the next. Throughput
is the limit over the latency, so more requests pay for as long as the latency grows more slowly than they do.
"""

import math
from statistics import fmean
from typing import NamedTuple

# The first limit. Only a fault takes the limit below it.
START = 16
# Latency grows as this power of the limit: 0 if added requests are served at once, 1 if they only queue,
# and more if they slow the server down.
_HAS_ROOM, _QUEUES, _SUFFERS = 0.25, 0.8, 1.25
# Where more requests gain nothing, the limit stays for this many rounds. Then it falls until that costs.
_PATIENCE = 8
# A round has at least this many answers. It can be short while the limit rises, as the gain is then plain.
_ANSWERS_RISING, _ANSWERS_STEADY = 4, 32


class _Load(NamedTuple):
    flying: float
    latency: float


class Throttle:
    """`limit` is the number of requests to keep in flight, and never passes `most`.

    It falls while answers take longer than `slowest` seconds.
    """

    def __init__(self, most: int, slowest: float) -> None:
        self.limit, self.round = min(START, most), 0
        self._most, self._allowed, self._slowest = most, most, slowest
        self._measured: list[_Load] = []
        # These are the last round's load, and the last one under another limit.
        self._last: _Load | None = None
        self._other: _Load | None = None
        self._more_pays, self._steady_rounds, self._halved_in = True, 0, 0

    def forget_latency(self) -> None:
        """Start on another kind of request, whose latency cannot be compared with that of the last."""
        self._last = self._other = None
        self._start_round(self.limit)

    def record(self, sent_in: int, flying: int, seconds: float) -> None:
        """Note an answer to a request that was sent in the round `sent_in`, as one of `flying` requests."""
        if sent_in == self.round and flying > self.limit * 3 / 4:
            self._measured.append(_Load(flying, seconds))
            fewest = _ANSWERS_RISING if self._more_pays else _ANSWERS_STEADY
            if len(self._measured) >= max(self.limit / 4, fewest):
                self._end_round(_Load(*map(fmean, zip(*self._measured, strict=True))))

    def back_off(self, sent_in: int, flying: int) -> None:
        """Halve the limit after a fault, unless few were in flight. A round's faults count as one."""
        if sent_in >= self._halved_in and flying > self.limit / 2:
            self.limit = self._allowed = max(1, self.limit // 2)
            self.forget_latency()
            self._more_pays, self._halved_in = True, self.round

    def _end_round(self, now: _Load) -> None:
        # After a fault the limit returns slowly at first, and faster with each round that has none.
        rise = 1 + self._allowed * (self.round - self._halved_in) // 128
        self._allowed = min(self._allowed + rise, self._most)
        wanted = max(int(self.limit * self._choose_factor(now)), min(START, self.limit))
        limit = min(wanted, self._allowed)
        self._last, self._steady_rounds = now, self._steady_rounds + 1
        if limit != self.limit:
            self._other, self._steady_rounds = now, 0
        self._start_round(limit)

    def _choose_factor(self, now: _Load) -> float:
        last, other = self._last or now, self._other or now
        if now.latency > min(self._slowest, 2 * last.latency * max(now.flying / last.flying, 1)):
            self._more_pays = False
            return 0.5
        more = now.flying / other.flying
        # A smaller change of the limit is lost in the noise.
        if not 2 / 3 < more < 3 / 2:
            power = math.log(now.latency / other.latency, more)
            self._more_pays = power < _QUEUES
            if more > 1 and power < _HAS_ROOM and now.latency < self._slowest / 2:
                return 4
            if self.limit > START and (power > _SUFFERS or (more < 1 and not self._more_pays)):
                return 0.5
        if self._more_pays:
            return 2
        if self._steady_rounds < _PATIENCE:
            return 1
        return 0.5 if self.limit > START else 2

    def _start_round(self, limit: int) -> None:
        self.limit, self.round, self._measured = limit, self.round + 1, []
