"""How often a leaderboard finds a difference between methods that are equal.

`python -m tests.reporting.test_gaps 1000` measures it on that many boards.
"""

import re
import sys
from collections import Counter

import numpy as np
import pytest

from harness.reporting.analyses import build_leave_one_out
from harness.reporting.boards import Board
from harness.reporting.differences import compare_best
from harness.reporting.document import Page, Table, render_markdown
from harness.reporting.entries import Entry
from harness.reporting.findings import describe_leader, show_significant
from harness.results import Facts, FitReport, Result, Scores, Settings
from harness.results.scores import count_records
from harness.scoring.records import Graded, Record
from tests.tables import cells, marks, read_rows, values
from tools.experiments.claims import build_claims

SETTINGS = Settings(tasks=["qa"], data="simulated", seed=0, modes=["answer", "abstain"], matcher="strict")
RIGHT, WRONG = Graded("gold", True, "right"), Graded("fake", False, "wrong")


def entry(method, rights, settings=SETTINGS, **facts):
    """A method that is right where `rights` says so: the first row in answer mode, the second in abstain."""
    records = [
        Record(f"q{i}", "qa", f"q{i}", ("C10", "C01")[i % 2], "", "", {"answer": one, "abstain": other})
        for i, (one, other) in enumerate(zip(*np.where(rights, RIGHT, WRONG), strict=True))
    ]
    counts = count_records(records)
    intervals = {
        name: (value - 5, value + 5) for name, value in counts["metrics"].items() if value is not None
    }
    scores = [Scores(task="qa", pooled=False, intervals=intervals, **counts)]
    about = Facts(control=False, demo=False, skipped=0, **facts)
    result = Result(
        backbone="m", method=method, settings=settings, facts=about, scores=scores, records=records
    )
    return Entry(method, dict.fromkeys(settings.modes, (result,)))


def board_of(*entries, tag=""):
    return Board(entries[0].result, entries, {}, unlike={"id": tag})


def simulate(rng, questions, alike=0.0):
    """Twenty methods, each right half the time. On a share `alike` of the questions, all have one outcome."""
    own, common = rng.random((20, 2, questions)) < 0.5, rng.random((2, questions)) < 0.5
    rights = np.where(rng.random(questions) < alike, common, own)
    return board_of(*(entry(f"m{index}", each) for index, each in enumerate(rights)))


def read_verdicts(board, baseline):
    """Reads a board's findings: how many trail the leader, and who differs from silence or the baseline."""
    page = render_markdown(Page("", "", show_significant(board, baseline)))
    said = re.search(
        r"and (no|every other|\d+) [a-z\d ]+ significantly behind", describe_leader(board, baseline)
    )[1]
    behind = int({"no": 0, "every other": len(board.entries) - 1}.get(said, said))
    lists = [re.search(r"Significantly above that: (.*)\.", page)[1]]
    lists += [names for row in read_rows(page) for heading, names in row.items() if heading != "Metric"]
    return [behind, *("" if names == "none" else names for names in lists)]


def measure(boards, questions, alike):
    """The per cent of boards with a false lead in Acc, with one in any column, and with any false verdict."""
    rng, errors = np.random.default_rng(0), Counter()
    for _ in range(boards):
        board = simulate(rng, questions, alike)
        leads = [bool(compare_best(board.entries, "qa", metric).behind) for metric in ("acc", "mfs", "score")]
        said = any(read_verdicts(board, "m0"))
        errors.update({"Acc": leads[0], "any column": any(leads), "any verdict": any(leads) or said})
    return {name: 100 * count / boards for name, count in errors.items()}


def test_twenty_equal_methods_give_a_false_verdict_on_at_most_5_boards_in_100():
    assert measure(100, 100, alike=0)["any verdict"] <= 5


def test_a_real_lead_among_twenty_methods_is_found():
    rng = np.random.default_rng(0)
    board = board_of(entry("good", rng.random((2, 400)) < 0.85), *simulate(rng, 400).entries[1:])
    assert read_verdicts(board, "m1") == [19, "good", *["good", ""] * 3]


def disagree(wins, losses):
    """Two methods' outcomes on 200 questions, of which the first wins and loses so many."""
    first = np.arange(200) < wins
    second = ~first & (np.arange(200) < wins + losses)
    return np.stack([first, first]), np.stack([second, second])


# By McNemar's test, 40 wins and 20 losses have a p-value of 0.01: significant alone, and not as one of ten.
@pytest.mark.parametrize(("wins", "losses", "alone"), [(40, 20, "holds"), (20, 40, "does not hold")])
def test_a_claim_is_not_decided_by_the_luckiest_of_ten_boards(wins, losses, alone):
    def pair(tag, *record):
        return board_of(*map(entry, ("saber", "vanilla-rag"), disagree(*record)), tag=tag)

    def verdict(boards):
        return next(block for block in build_claims(boards).blocks if isinstance(block, Table)).rows[0][2]

    lucky, even = pair("lucky", wins, losses), [pair(str(index), 30, 30) for index in range(9)]
    assert (verdict([lucky]), verdict([lucky, *even])) == (alone, "untested at this scale")


@pytest.mark.parametrize(("rivals", "bold"), [(1, True), (10, False)])
def test_a_held_out_method_is_not_said_to_lose_to_the_luckiest_of_ten_baselines(rivals, bold):
    lucky, usual = disagree(40, 20)
    held_out = SETTINGS.model_copy(update={"train_on": ["others"]})
    learner = entry("learner", usual, held_out, fits=[FitReport(train=1)])
    others = [entry(f"m{index}", usual if index else lucky) for index in range(rivals)]
    page = render_markdown(build_leave_one_out(board_of(learner, *others), [], "m0"))
    page = page.partition("learner: Acc")[2]
    assert cells(page, "qa", "Baseline") == ["m0 20.0"] and values(page, "qa", "Difference 2") == [-10]
    assert marks(page, "qa", "Difference 2") == ["bold" if bold else None]


if __name__ == "__main__":
    for alike in (0, 0.7):
        print(f"one outcome on {alike:.0%} of 400 questions:", measure(int(sys.argv[1]), 400, alike))
