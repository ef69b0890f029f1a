"""Tells when a gate's recent confidences are no longer like those that it was fitted on."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

WINDOW = 100
_REFERENCE = 500  # More confidences than this would hardly sharpen the test.
# The chance that one look at unchanged traffic raises the alarm. There is a look after each request, so at
# most 1 reference in 100 is unlucky enough to give more than one false alarm in 10,000 requests.
_FALSE_ALARM = 1e-6
# Rounding moves a confidence a little from one batch to the next, which must not split a group of ties.
_TIE = 1e-3


class Drift:
    """A two-sample Kolmogorov-Smirnov test of the latest confidences against a reference.

    The reference starts as the fit's `count` confidences, of which the `quantiles` are known. While it is
    small and no alarm is on, confidences join it as they leave the window. `level` is the distance between
    the two samples, divided by the largest distance that chance explains, so the alarm is at 1.
    """

    def __init__(self, quantiles: Sequence[float] = (), count: int = 0) -> None:
        places = np.linspace(0, len(quantiles) - 1, min(count, _REFERENCE))
        self._reference = [quantiles[round(place)] for place in places]
        self._recent: deque[float] = deque()
        self.level, self._alarmed = 0.0, False

    def add(self, confidence: float | None) -> bool:
        """Take a confidence, and tell whether it raises the alarm. A refusal has none, and counts as 0."""
        self._recent.append(confidence or 0.0)
        if len(self._recent) > WINDOW:
            oldest = self._recent.popleft()
            if len(self._reference) < _REFERENCE and not self._alarmed:
                self._reference.append(oldest)
        if self._reference:
            chance = math.log(2 / _FALSE_ALARM) / 2 * (1 / len(self._reference) + 1 / len(self._recent))
            self.level = _measure_distance(self._reference, self._recent) / math.sqrt(chance)
        # An alarm lasts until the level has halved, so that a level which hovers at 1 raises it once.
        before, self._alarmed = self._alarmed, self.level >= (0.5 if self._alarmed else 1)
        return self._alarmed and not before

    def describe(self) -> str:
        return (
            f"the last {len(self._recent)} confidences average {np.mean(self._recent):.2f}, "
            f"where the usual ones average {np.mean(self._reference):.2f}"
        )


def _measure_distance(first: Sequence[float], second: Sequence[float]) -> float:
    """Measure the largest difference between the two samples' shares that lie under one value."""
    one, other = np.sort(first), np.sort(second)
    return max(
        float(np.max(np.arange(1, len(a) + 1) / len(a) - np.searchsorted(b, a + _TIE, "right") / len(b)))
        for a, b in ((one, other), (other, one))
    )
