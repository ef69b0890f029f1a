"""Finds a confidence threshold with a guaranteed risk, by Learn-then-Test (Angelopoulos et al., 2021).

Thresholds are tested from strict to lenient by the fallback procedure. Each is tested with a share of the
allowed error, `DELTA`. If a threshold passes, the next one inherits its share. If it fails, that share is
lost.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from harness.errors import HarnessError
from harness.scoring.metrics import Array
from harness.storage import digest

DELTA = 0.1

# Testing starts at a quarter of the answers, since a test on very few of them mostly fails by chance. But it
# starts where the risk allows between these many errors, which is 45 to 100 answers at a risk of 10%.
_FIRST_ERRORS = (4.5, 10)
_FIRST_SHARE = 0.6
# Where it can start again, in per cent of coverage, after the most confident answers have failed.
_RESTARTS = (20, 40, 60, 80)
_TRIALS = 50


@dataclass(frozen=True)
class Guarantee:
    """Answer where the confidence is at least `threshold`; if that is None, abstain on everything.

    Of the calibration `questions`, the threshold lets `answered` through, with `errors` among them.
    `lowest_risk` is the least `max_risk` that they would support, or None if they support none.
    `explanation` says in words what is promised, or why nothing can be.
    """

    max_risk: float
    delta: float
    threshold: float | None
    questions: int
    answered: int
    errors: int
    lowest_risk: float | None
    explanation: str = ""
    warnings: Sequence[str] = ()  # Only results of earlier versions have any.


def find_guarantee(
    questions: Sequence[str],
    confidences: Sequence[float | None],
    right: Sequence[bool],
    max_risk: float,
    seed: int = 0,
) -> Guarantee:
    """Finds the most lenient threshold whose risk is at most `max_risk`, with probability 1 - `DELTA`.

    Give instances that were used for neither fitting nor model selection, with a confidence of None where the
    method abstained anyway. The risk is bounded both where each question counts once, and where each of its
    instances does.
    """
    check_risk(max_risk)
    drawn = _draw_one_per_question(questions, confidences, right, seed)
    grid = _ThresholdGrid(drawn, _make_rows(confidences, right))
    threshold, answered, errors = grid.find_most_lenient(max_risk) or (None, 0, 0)
    found = Guarantee(max_risk, DELTA, threshold, len(drawn), answered, errors, grid.find_lowest_risk())
    return replace(found, explanation=_explain(found))


def estimate_coverage(
    more: int,
    questions: Sequence[str],
    confidences: Sequence[float | None],
    right: Sequence[bool],
    max_risk: float,
    seed: int = 0,
) -> float:
    """Estimates what per cent of instances would be answered, given `more` calibration questions.

    The estimate resamples the questions at hand, and so takes them for the truth: from a few dozen, it is a
    rough guess. Compare it with the estimate for no more questions, since the threshold at hand had its own
    luck.
    """
    check_risk(max_risk)
    if more < 0:
        raise HarnessError(f"there cannot be {more} more questions.\nGive a number from 0 up.")
    drawn, rng = _draw_one_per_question(questions, confidences, right, seed), np.random.default_rng(seed)
    if not len(drawn):
        return 0.0
    rows, size, shares = _make_rows(confidences, right), len(drawn) + more, []
    for _ in range(_TRIALS):
        sample = rng.choice(drawn, size)
        all_rows = sample if len(rows) == len(drawn) else rng.choice(rows, len(rows) * size // len(drawn))
        found = _ThresholdGrid(sample, all_rows).find_most_lenient(max_risk)
        shares.append(np.mean(rows[:, 0] >= found[0]) if found else 0)
    return 100 * fmean(shares)


def questions_needed(max_risk: float, errors: int = 0) -> int:
    """Returns the fewest answered calibration questions, `errors` of them wrong, that can promise the risk.

    That many suffice if every stricter threshold passes too.
    """
    from scipy.stats import nbinom

    check_risk(max_risk)
    return errors + 1 + int(nbinom.isf(DELTA, errors + 1, max_risk))


def check_risk(max_risk: float) -> None:
    """Refuses a risk that is not between 0 and 1."""
    if not 0 < max_risk < 1:
        raise HarnessError(f"the risk {max_risk:g} is not between 0 and 1.\nFor 10%, pass --max-risk 0.1.")


class _ThresholdGrid:
    """Holds a threshold at each per cent of coverage, with the answers and errors that it lets through.

    The thresholds are placed by the confidences alone. Tied confidences give the same threshold several
    times, so that it gets the shares of all its copies.

    A threshold must pass on the instances `drawn`, one for each question, and also on all the `rows`. The
    second test sees a question that is asked often, and answered wrongly.
    """

    def __init__(self, drawn: Array, rows: Array) -> None:
        rated = np.sort(drawn[drawn[:, 0] >= 0, 0])[::-1]
        self.thresholds = rated[(np.arange(1, 101) * len(rated) - 1) // 100] if len(rated) else rated
        self.errors, self.answered = self._count_errors_and_answers(drawn)
        self._in_all_rows = self._count_errors_and_answers(rows) if len(rows) > len(drawn) else None

    def _count_errors_and_answers(self, rows: Array) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        confidences, right = rows[np.argsort(-rows[:, 0])].T
        answered = np.searchsorted(-confidences, -self.thresholds, "right")
        return np.cumsum(np.append(0, right == 0))[answered], answered

    def find_most_lenient(self, max_risk: float) -> tuple[float, int, int] | None:
        """Returns the last threshold to pass, with its numbers of answers and errors."""
        from scipy.special import bdtr

        if not len(self.thresholds):
            return None
        fewest, most = (errors / max_risk for errors in _FIRST_ERRORS)
        start = round(min(max(self.answered[-1] / 4, fewest), most))
        first = min(int(np.searchsorted(self.answered, start)), 99)
        shares = np.zeros(100)
        shares[first] = _FIRST_SHARE * DELTA
        for percent in _RESTARTS:
            shares[max(percent - 1, first)] += (1 - _FIRST_SHARE) * DELTA / len(_RESTARTS)
        passed, level = None, 0.0
        chances = bdtr(self.errors, self.answered, max_risk)
        if self._in_all_rows:
            chances = np.maximum(chances, bdtr(*self._in_all_rows, max_risk))
        for step, p in enumerate(chances.tolist()):
            level += shares[step]
            if level and p <= level:
                passed = step
            elif step < 99 and self.answered[step + 1] > self.answered[step]:
                level = 0.0
        if passed is None:
            return None
        return float(self.thresholds[passed]), int(self.answered[passed]), int(self.errors[passed])

    def find_lowest_risk(self) -> float | None:
        """Returns the lowest risk that any threshold can promise, in whole tenths of a per cent."""
        from scipy.special import bdtri

        some_right = self.errors < self.answered
        # No risk can pass that is under every threshold's Clopper-Pearson bound at the whole of `DELTA`.
        least = bdtri(self.errors[some_right], self.answered[some_right], DELTA).min(initial=1)
        risks = (step / 1000 for step in range(math.ceil(1000 * least), 1000))
        return next((risk for risk in risks if self.find_most_lenient(risk)), None)


def _draw_one_per_question(
    questions: Sequence[str], confidences: Sequence[float | None], right: Sequence[bool], seed: int
) -> Array:
    """Draws one instance of each question, because the binomial test needs independent draws.

    Each row is a confidence, or -1 for none, and whether the answer is right.
    """
    instances = defaultdict(list)
    for question, confidence, correct in zip(questions, confidences, right, strict=True):
        if confidence is not None and not 0 <= confidence <= 1:
            raise HarnessError(f"the confidence {confidence} is not between 0 and 1.\nGive probabilities.")
        instances[question].append((-1.0 if confidence is None else confidence, bool(correct)))
    # Sorting removes the order of the rows. The position is drawn blind, so each instance is as likely.
    drawn = [
        sorted(group)[int(digest("risk", seed, key), 16) % len(group)] if len(group) > 1 else group[0]
        for key, group in sorted(instances.items())
    ]
    return np.array(drawn, float).reshape(-1, 2)


def _make_rows(confidences: Sequence[float | None], right: Sequence[bool]) -> Array:
    return np.column_stack([[-1.0 if each is None else each for each in confidences], right])


def _explain(found: Guarantee) -> str:
    risk = f"{100 * found.max_risk:g}%"
    if found.threshold is not None:
        return (
            f"With probability {1 - found.delta:.0%}, at most {risk} of the answers with a confidence of "
            f"{found.threshold:g} or more are wrong, on questions like the calibration ones. "
            f"Of {found.questions:,} calibration questions, {found.answered:,} were "
            f"answered, {found.errors:,} of them wrongly."
        )
    needed = questions_needed(found.max_risk)
    cause = (
        f"that takes at least {needed:,} calibration questions answered without an error, "
        f"and there are {found.questions:,} in all"
        if found.questions < needed
        else f"on {found.questions:,} calibration questions, no threshold gave enough answers "
        "with few enough errors"
    )
    offer = (
        f"The lowest risk that could be promised is {100 * found.lowest_risk:g}%."
        if found.lowest_risk
        else "No other risk could be promised either."
    )
    return f"A risk of {risk} cannot be promised: {cause}. {offer}"
