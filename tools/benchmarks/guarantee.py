"""Simulate the guaranteed risk where the true risk of every threshold is known.

    python -m tools.benchmarks.guarantee --trials 1000
    python -m tools.benchmarks.guarantee --label grounded

It prints the mean coverage, and in brackets how often the promise of a 10% risk broke, which may be 10%.
With --label, the labels are those that `label` draws by default from a gate's held-out scores.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import copy
from pathlib import Path

import numpy as np
from scipy.stats import norm
from tabulate import tabulate

from harness import Prediction
from harness.config import LabelConfig
from harness.deployment.draw import choose_surest, shuffle_rows
from harness.pipeline.tuning import Attempt, split_attempts
from harness.plugins.method import METHODS
from harness.results import read
from harness.scoring.metrics import Array
from harness.scoring.risk import find_guarantee

RISK = 0.1
LOGGED = 2000
_CELL = "{:.0f} ({:.1f})"

# The chance that an answer is right, from its rank u between 0 and 1.
TRUTHS: dict[str, Callable[[Array], Array]] = {
    "informative": lambda u: 1 - 0.8 * (1 - u) ** 2.2,
    "wrong at the top": lambda u: np.where(u > 0.9, 0.75, 1 - 0.4 * (1 - u) ** 3),
    "10.1% wrong throughout": lambda u: np.full_like(u, 0.899),
}
# The confidence that is stated for that rank.
SCALES: dict[str, Callable[[Array], Array]] = {
    "uniform": lambda u: u,
    "ten values": lambda u: np.floor(10 * u) / 10,
    "above 0.95": lambda u: 0.95 + 0.05 * u,
}


def simulate(truth: str, scale: str, size: int, trials: int) -> tuple[float, float]:
    """The mean coverage and the share of broken promises in per cent, on `size` calibration questions."""
    rng, everyone = np.random.default_rng(0), (np.arange(10_000) + 0.5) / 10_000
    stated, wrong = SCALES[scale](everyone), 1 - TRUTHS[truth](everyone)
    questions, coverage, broken = list(map(str, range(size))), 0.0, 0
    for _ in range(trials):
        ranks = rng.random(size)
        right = rng.random(size) < TRUTHS[truth](ranks)
        threshold = find_guarantee(questions, SCALES[scale](ranks).tolist(), right.tolist(), RISK).threshold
        if threshold is not None:
            coverage += np.mean(stated >= threshold)
            broken += wrong[stated >= threshold].mean() > RISK
    return 100 * coverage / trials, 100 * broken / trials


def make_scores(size: int, auroc: float = 0.86, wrong: float = 0.3) -> list[list[Attempt]]:
    """Synthetic responses, one to a question, whose scores are normal with equal spread in both classes."""
    rng = np.random.default_rng(0)
    right = rng.random(size) >= wrong
    confidences = norm.cdf(rng.normal(2**0.5 * norm.ppf(auroc) * right))
    return [[Attempt("", Prediction("an answer", c), r)] for c, r in zip(confidences, right, strict=True)]


def read_scores(folder: Path, method: str, task: str) -> list[list[Attempt]]:
    """A stored result's held-out responses, by question."""
    found = [r for r in read(folder) if r.method == method and any(each.task == task for each in r.records)]
    if len(found) != 1:
        raise SystemExit(
            f"{folder} holds {len(found)} results of {method} on {task}. Give a folder with one."
        )
    questions, lowest = defaultdict(list), METHODS.get(method).lowest_tau
    for record in (record for record in found[0].records if record.task == task):
        graded = record.modes["abstain"]
        answer = "an answer" if graded.answer and (graded.confidence or 0) >= lowest else None
        questions[record.question].append(Attempt("", Prediction(answer, graded.confidence), graded.right))
    return list(questions.values())


def simulate_labelling(
    groups: Sequence[Sequence[Attempt]], count: int, share: float, trials: int
) -> tuple[float, float]:
    """The mean coverage and the share of broken promises in per cent, where `label` draws `count` rows.

    The responses in `groups` stand for all traffic, so the true risk of each threshold is known. Each trial
    has a new log, in which a group's responses come together. Each row costs a label, even if it is a copy.
    """
    rng, coverage, broken = np.random.default_rng(0), 0.0, 0
    _, stated, right = split_attempts([attempt for group in groups for attempt in group])
    confidences, wrong = np.array([-1 if each is None else each for each in stated]), ~np.array(right)
    for seed in range(trials):
        logged = [attempt for at in rng.integers(len(groups), size=LOGGED) for attempt in groups[at]]
        sample = shuffle_rows(logged[:LOGGED], seed)[: math.ceil(count / share)]
        names = list(map(str, range(len(sample))))
        listed = choose_surest(names, split_attempts(sample)[1], count)
        known = [a if name else _hide_label(a) for a, name in zip(sample, listed, strict=False)]
        threshold = find_guarantee(names[: len(known)], *split_attempts(known)[1:], RISK).threshold
        if threshold is not None:
            coverage += np.mean(confidences >= threshold)
            broken += int(wrong[confidences >= threshold].mean() > RISK)
    return 100 * coverage / trials, 100 * broken / trials


def _hide_label(attempt: Attempt) -> Attempt:
    """A copy keeps what the attempt has worked out, which `replace` would work out again in every trial."""
    vars(hidden := copy(attempt)).update(right=False, labelled=False)
    return hidden


def print_shapes(trials: int) -> None:
    sizes = 100, 300, 1000
    rows = [
        [truth, scale, *(_CELL.format(*simulate(truth, scale, size, trials)) for size in sizes)]
        for truth in TRUTHS
        for scale in SCALES
    ]
    print(tabulate(rows, ["Answers", "Confidences", *(f"{size:,} questions" for size in sizes)], "github"))


def print_labelling(questions: Sequence[Sequence[Attempt]], trials: int) -> None:
    logs = {"independent requests": [[attempt] for group in questions for attempt in group]}
    if len(logs["independent requests"]) > len(questions):
        logs["whole questions"] = list(map(list, questions))
    shares = LabelConfig.share, 1
    rows = [
        [name, *(_CELL.format(*simulate_labelling(groups, LabelConfig.count, s, trials)) for s in shares)]
        for name, groups in logs.items()
    ]
    print(tabulate(rows, ["A log of", *(f"--share {share:g}" for share in shares)], "github"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--label", metavar="METHOD", help='a gate with a stored result, or "synthetic"')
    parser.add_argument("--task", default="ragtruth-qa")
    parser.add_argument("--results", type=Path, default="results")
    given = parser.parse_args()
    if given.label is None:
        print_shapes(given.trials)
    elif given.label == "synthetic":
        print_labelling(make_scores(20_000), given.trials)
    else:
        print_labelling(read_scores(given.results, given.label, given.task), given.trials)


if __name__ == "__main__":
    main()
