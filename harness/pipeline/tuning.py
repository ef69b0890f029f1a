"""Choosing options and a threshold from a method's attempts at questions that it has not learned from."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.plugins.method import Prediction
from harness.scoring.confidences import auroc
from harness.scoring.records import Threshold


@dataclass(frozen=True)
class Attempt:
    """A prediction on an instance of a question, and whether its answer is right.

    An instance that is not `labelled` counts as wrong.
    """

    question: str
    prediction: Prediction
    right: bool
    labelled: bool = True

    def is_answered(self, threshold: Threshold) -> bool:
        return self._says_something and threshold.is_met_by(self.prediction.confidence)

    @cached_property
    def _says_something(self) -> bool:
        """Many thresholds are tried, and looking for a refusal is slow."""
        return not Threshold().withholds(self.prediction.answer, None)


def split_attempts(attempts: Sequence[Attempt]) -> tuple[list[str], list[float | None], list[bool]]:
    """The questions, confidences and labels, as `scoring.risk` takes them.

    Answers that are less sure than every labelled one get no confidence, so no threshold is tried among them.
    """
    rated = (t.prediction.confidence for t in attempts if t.labelled and t.is_answered(Threshold()))
    floor = Threshold(min((confidence for confidence in rated if confidence is not None), default=math.inf))
    confidences = [t.prediction.confidence if t.is_answered(floor) else None for t in attempts]
    return [t.question for t in attempts], confidences, [t.right for t in attempts]


def rate_options(attempts: Sequence[Attempt], judges_responses: bool) -> tuple[int, float]:
    """What options are chosen by: the number of right answers, and on a tie the confidences' AUROC.

    A method that judges responses cannot change which of them are right, so only its AUROC counts.
    """
    right = [attempt.right for attempt in attempts]
    ranking = auroc([attempt.prediction.confidence or 0 for attempt in attempts], right)
    return 0 if judges_responses else sum(right), 0.5 if ranking is None else ranking


def choose_tau(attempts: Sequence[Attempt]) -> float:
    """The threshold with the highest Score, and the strictest of several. Infinity never answers.

    It lies halfway between the last confidence that it lets through and the first that it withholds, or 0.
    """
    gains: Counter[float] = Counter()
    for attempt in attempts:
        if attempt.is_answered(Threshold()):
            confidence = attempt.prediction.confidence
            # No finite threshold withholds an answer that has no confidence.
            gains[1.0 if confidence is None else confidence] += 1 if attempt.right else -1
    levels = sorted(gains, reverse=True)
    tau, best, score = math.inf, 0, 0
    for level, lower in zip(levels, [*levels[1:], 0.0], strict=False):
        if (score := score + gains[level]) > best:
            tau, best = max((level + lower) / 2, math.nextafter(lower, level)), score
    return tau
