"""A log whose truth is known, a gate to rank it, and a person who fills in sheets."""

import csv
import random
import re
from pathlib import Path

import pytest

from harness import Method, Prediction, register_method


def make_traffic(count, seed=0):
    """Each response states a rank from 0 to 999. From 500 up 2% are wrong, and below that 70%."""
    rng = random.Random(seed)
    ranks = [rng.randrange(1000) for _ in range(count)]
    return [
        {
            "id": f"{seed}-{i}",
            "question": f"What is item{seed}x{i}?",
            "context": [f"Passage {i}"],
            "response": f"Rank {rank} is {'bad' if rng.random() < (0.7 if rank < 500 else 0.02) else 'good'}",
        }
        for i, rank in enumerate(ranks)
    ]


def read_rank(response):
    return int(re.search(r"Rank (\d+)", response)[1])


def read_sheet(name="to-label.csv"):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_sheet(rows, name="to-label.csv", encoding="utf-8", **dialect):
    with Path(name).open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return name


def fill_in(name="to-label.csv", is_right=lambda row: "good" in row["response"]):
    rows = [row | {"correct": "yes" if is_right(row) else "no"} for row in read_sheet(name)]
    save_sheet(rows, name)
    return rows


@pytest.fixture
def ranked(world):
    """Registers the pretrained gate "ranked". It notes the questions that it learns from and judges."""
    seen = {"learned": [], "judged": []}

    @register_method("ranked")
    class Ranked(Method):
        judges_responses = pretrained = True
        uses_backbone = False

        def fit(self, lm, train, val):
            seen["learned"] += [example.query.question for example in (*train, *val)]

        def predict(self, lm, queries, abstain):
            seen["judged"] += [query.question for query in queries]
            return [Prediction(query.response, read_rank(query.response) / 1000) for query in queries]

    return seen
