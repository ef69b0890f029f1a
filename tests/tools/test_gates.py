import numpy as np
import pytest

from tests.world import write
from tools.benchmarks import gates


def log(name, *kinds):
    """Each kind is a number of rows, their response to a passage that names Lima, and its verdict."""
    rows = [{"response": text, "correct": correct} for count, text, correct in kinds for _ in range(count)]
    return write(name, [{"question": f"Item {n}?", "context": "Lima"} | row for n, row in enumerate(rows)])


def test_a_gates_figures_are_those_worked_out_by_hand(world, capsys):
    training = log("fit.jsonl", (30, "Lima", True), (30, "Rome", False))
    kinds = (9, "Lima", True), (1, "Lima", False), (3, "Rome", True), (5, "Rome", False)
    gates.rank(log("new.jsonl", *kinds), "word-overlap", fit_on=training)
    title, _, _, row = capsys.readouterr().out.splitlines()
    assert title == "new.jsonl: 18 responses, 6 of them wrong"
    # Of 12 * 6 pairs of a right and a wrong response, 45 are in order and 24 are tied. 10 of 18 say Lima.
    assert [cell.split()[0] for cell in row.split("|")[2:6]] == ["79.2", "55.6", "55.6", "10.0"]


def test_no_threshold_falls_between_equal_confidences():
    rows = np.array([(0.9, 1), (0.5, 1), (0.5, 1), (0.5, 0)])
    assert gates.find_coverage(rows) == pytest.approx(1 / 4)
