"""Replay RAGTruth's traffic through the service's alarm: first unchanged, and then with broken retrieval.

python -m tools.benchmarks.alarm [--results results] [--data DIR] [--gate FOLDER] [--broken 100] [--trials 50]

The unchanged confidences are those of the gate's method in its stored result on `ragtruth-qa`. For broken
retrieval, the gate judges `broken` of those responses against another question's passages. Each trial draws
a fit's confidences, 2,000 unchanged requests and 100 broken ones, all with replacement. Requests come one by
one, or as all the responses to one question in a row, which resemble each other.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

import fire
import numpy as np
from tabulate import tabulate

from harness import Fitted, load, load_task
from harness.deployment.service.drift import Drift
from harness.results import read

TASK, UNCHANGED, BROKEN = "ragtruth-qa", 2000, 100
Groups = Sequence[Sequence[float]]


def read_unchanged(results: Path, method: str) -> Groups:
    """Read the confidences of each question's responses."""
    for result in read(results):
        questions = defaultdict(list)
        for record in result.records:
            if result.method == method and record.task == TASK:
                questions[record.question].append(record.modes["abstain"].confidence or 0.0)
        if questions:
            return list(questions.values())
    raise SystemExit(f"error: {results} has no result of {method} on {TASK}.\nRun it first.")


def judge_broken(gate: Fitted, data: str | None, count: int) -> list[float]:
    queries, draw = [each.query for each in load_task(TASK, data, responses=True)], random.Random(0)
    swapped = [
        replace(
            draw.choice([q for q in queries if q.question != query.question]),
            question=query.question,
            response=query.response,
        )
        for query in draw.sample(queries, count)
    ]
    return [answer.confidence or 0.0 for answer in gate.ask_many(swapped, progress=True)]


def replay(unchanged: Groups, broken: Sequence[float], fitted: int, seed: int) -> tuple[int, float]:
    """Count one trial's false alarms, and the broken requests until the gauge reaches 1."""
    draw = random.Random(seed)

    def send() -> Iterator[float]:
        while True:
            yield from draw.choice(unchanged)

    seen = list(islice(send(), fitted))
    drift = Drift(np.quantile(seen, np.linspace(0, 1, 101)).tolist() if seen else (), fitted)
    false_alarms = sum(map(drift.add, islice(send(), UNCHANGED)))
    for number, confidence in enumerate(draw.choices(broken, k=BROKEN), 1):
        drift.add(confidence)
        if drift.level >= 1:
            return false_alarms, number
    return false_alarms, np.inf


def main(
    results: str = "results",
    data: str | None = None,
    gate: str | None = None,
    broken: int = 100,
    trials: int = 50,
) -> None:
    with load(gate) as fitted:
        by_question, low = read_unchanged(Path(results), fitted.name), judge_broken(fitted, data, broken)
    usual = [confidence for group in by_question for confidence in group]
    print(f"mean confidence: {np.mean(usual):.2f} unchanged, {np.mean(low):.2f} broken")
    orders, rows = {"one by one": [[each] for each in usual], "by question": by_question}, []
    for count, order in product((300, 0), orders):
        false, delays = zip(*(replay(orders[order], low, count, seed) for seed in range(trials)), strict=True)
        rows.append([count, order, trials * UNCHANGED, sum(false), np.median(delays), max(delays)])
    columns = ["fit's rows", "order", "unchanged requests", "false alarms", "fires after, median", "at most"]
    print(tabulate(rows, columns, tablefmt="github"))


if __name__ == "__main__":
    fire.Fire(main)
