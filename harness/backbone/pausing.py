"""Lets a service interrupt long work. Finished calls are cached, so asking again goes on from there."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

from harness.errors import Outage

_due = ContextVar("due", default=math.inf)


class Paused(Outage):
    """The work has had its time, and has cached some calls that it did not have before."""


@contextmanager
def pause_after(seconds: float) -> Iterator[None]:
    """Make the block's model calls raise `Paused` once it has run for so long."""
    token = _due.set(monotonic() + seconds)
    try:
        yield
    finally:
        _due.reset(token)


def pause_if_due() -> None:
    if monotonic() >= _due.get():
        raise Paused("the work was paused for other requests.\nTry again.")
