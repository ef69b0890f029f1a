"""What to expect of a fitted method, which risks could be promised, and what more labels would buy."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from tabulate import tabulate

from harness.config import FitConfig
from harness.data.splits import hash_question
from harness.deployment.division import Division, keep_back
from harness.pipeline.tuning import Attempt, split_attempts
from harness.scoring.intervals import bootstrap_intervals
from harness.scoring.metrics import measure
from harness.scoring.outcomes import Outcome
from harness.scoring.records import Threshold
from harness.scoring.risk import DELTA, estimate_coverage, find_guarantee, questions_needed

_RISKS = (0.05, 0.1, 0.15, 0.2, 0.25)
_WORTH = 5  # points of coverage
_LABELS = {
    "reviewed": "on every row, for {:,} questions",
    "drawn": "{:,}, from the sheet that `label` drew",
    "partial": "{:,}, which are not a random sample: they are users' feedback, or cover only some rows",
    "none": "none",
}


def summarise_traffic(attempts: Sequence[Attempt], threshold: Threshold) -> dict[str, Any]:
    """What the service compares its traffic with: the share of rows shown, and the rows' confidences.

    A refusal has no confidence and counts as 0, since a system whose retrieval broke refuses more often.
    """
    found: dict[str, Any] = {}
    if attempts:
        found["coverage"] = fmean(attempt.is_answered(threshold) for attempt in attempts)
    if any(confidences := [attempt.prediction.confidence or 0.0 for attempt in attempts]):
        found["confidence_quantiles"] = np.percentile(confidences, range(101), method="nearest").tolist()
        found["confidence_count"] = len(confidences)
    return found


def describe_risks(attempts: Sequence[Attempt], division: Division, config: FitConfig) -> Iterator[str]:
    """Yields a line on the labels, and a table of what each risk would let through."""
    yield "labels: " + _LABELS[division.labels].format(division.count)
    if all(attempt.prediction.confidence is None for attempt in attempts):
        return
    if division.labels == "none" and division.data.instances[0].response is None:
        return  # The table's advice is for logs, and this file needs gold.
    if division.labels == "reviewed" and config.max_risk is None:  # A promise would rest on only these.
        _, kept = keep_back(division.data.instances, division.share, config.seed)
        questions = {hash_question(row.question) for row in kept}
        attempts = [attempt for attempt in attempts if attempt.question in questions]
    risks = sorted({*_RISKS, config.max_risk or _RISKS[0]})
    rows = [(f"{100 * risk:g}%", *_describe_risk(attempts, division, risk, config.seed)) for risk in risks]
    headers = "wrong, at most", "answers shown", "more labels"
    table = tabulate(rows, headers, colalign=("right", "right", "left"))
    yield f"\nWhat --max-risk can promise, with probability {1 - DELTA:.0%}:\n\n{table}\n"
    _, confidences, _ = split_attempts(attempts)
    unlabelled = sum(c is not None and not a.labelled for a, c in zip(attempts, confidences, strict=True))
    if division.labels == "drawn" and unlabelled > 0.01 * len(attempts):
        yield (
            f"This gate ranks rows differently from the gate that drew the sheet. So {unlabelled:,} of the "
            "rows that it is surest of have no label, and count as wrong. To label them, run `label` again "
            "with this --method, and with the sheet as --labels."
        )


def describe_traffic(attempts: Sequence[Attempt], shown: Sequence[bool], with_errors: bool) -> Iterator[str]:
    """Yields the share of the attempts that are `shown`, and the share of those that are wrong."""
    outcomes = [
        Outcome(attempt.question, None, ("right" if attempt.right else "wrong") if is_shown else "abstained")
        for attempt, is_shown in zip(attempts, shown, strict=True)
    ]
    values, intervals = measure(outcomes, "abstain"), bootstrap_intervals(outcomes, "abstain")

    def describe(metric: str) -> str:
        low, high = intervals[metric] or (0, 100)
        return f"{values[metric]:.0f}% (95% interval: {low:.0f} to {high:.0f})"

    yield f"Judging by {len(attempts):,} rows that it did not learn from:"
    yield f"  answers shown: {describe('cov')}"
    if with_errors and any(shown):
        unlabelled = sum(is_shown and not a.labelled for a, is_shown in zip(attempts, shown, strict=True))
        note = f", if the {unlabelled:,} with no label are all wrong" if unlabelled else ""
        yield f"  wrong, of those shown: {describe('r_c')}{note}"


def _describe_risk(
    attempts: Sequence[Attempt], division: Division, risk: float, seed: int
) -> tuple[str, str]:
    """The share of answers that the risk lets through, and how many more labels would raise that share."""
    if division.labels in ("partial", "none"):
        return "none", f"run label: at least {questions_needed(risk):,} are needed, and usually a few hundred"
    questions, confidences, right = split_attempts(attempts)
    threshold = find_guarantee(questions, confidences, right, risk, seed).threshold
    shown = _measure_share(attempts, threshold)
    cell = "none" if threshold is None else f"{shown:.0f}%"
    if shown + _WORTH > _measure_share(attempts, 0):
        return cell, "would hardly help"
    if shown + _WORTH > _measure_share(
        attempts, min((c for c in confidences if c is not None), default=None)
    ):
        return cell, "only on less sure rows: raise the --share and --count of label"
    for times in (1, 3, 9):
        then = estimate_coverage(times * len(set(questions)), questions, confidences, right, risk, seed)
        if then >= shown + _WORTH:
            return cell, f"with {times * division.count:,} more, about {then:.0f}% would be shown"
    return cell, "would hardly help"


def _measure_share(attempts: Sequence[Attempt], tau: float | None) -> float:
    """The per cent of the attempts that a guaranteed threshold shows. With no threshold it shows none."""
    if tau is None or not attempts:
        return 0
    return 100 * fmean(attempt.is_answered(Threshold(tau, True)) for attempt in attempts)
