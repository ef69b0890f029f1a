import re
from pathlib import Path

from harness import Method, Prediction, register_method, run
from harness.plugins.prompt import SHORT
from harness.reporting.boards import build_boards
from harness.reporting.document import Page, render_markdown
from harness.reporting.findings import show_findings
from harness.reporting.ranking import choose_marks
from harness.reporting.tables import format_tables
from harness.results import read
from tests.tables import cells, read_rows, values
from tests.world import number, rows, write

ABOVE_AND_BELOW = ("Significantly above vanilla-rag", "Significantly below it")


def read_board():
    """Returns the one stored board, and its findings as Markdown."""
    (board,) = build_boards(read(Path("results")))
    return board, render_markdown(Page("", "", show_findings(board, "vanilla-rag")))


def test_a_board_opens_with_its_findings_one_ranking_and_one_figure(lab, undrawn):
    write("qa.jsonl", rows(range(90)))
    lab.run("knower,vanilla-rag,mute", backbone="m")
    assert lab.cli("leaderboard")[0] == 0
    opening, _, rest = Path("leaderboards/qa.m/README.md").read_text().partition("<details>")
    # knower is right on 120 of 180 instances, and wrong on 60, where vanilla-rag has 90 of each.
    lead = re.search(
        r"The highest Score is 33.3 .* \(knower\), significantly above 2 of .* \(2 in all\)", opening
    )
    assert lead and "# m on qa" in opening and "Significantly above that: knower." in opening
    assert cells(opening, "Acc", *ABOVE_AND_BELOW) == ["knower", "mute"]
    assert cells(opening, "Score", *ABOVE_AND_BELOW) == ["knower", "none"]
    assert (opening.count("| Method "), opening.count("![")) == (1, 1)
    assert "run --method knower,mute,oracle,vanilla-rag " in rest.partition("<summary>Commands")[2]
    assert any(
        lead[0] in row.get("What it found", "")
        for row in read_rows(Path("leaderboards/README.md").read_text())
    )


def test_a_lead_within_noise_is_not_claimed_and_nothing_is_marked(lab):
    write("qa.jsonl", rows(range(90)))
    lab.run("knower,vanilla-rag", set="upto=6,knower.tau=0.5")
    board, said = read_board()
    assert re.search(r"Score is 2.2 .* \(knower †\), significantly above 0 of", said)
    assert "Significantly above that: none." in said
    assert cells(said, "Acc", *ABOVE_AND_BELOW) == ["none", "none"]
    assert choose_marks(board.entries, "qa", "acc") == {}


def test_all_who_tie_for_the_lead_are_named_and_so_is_a_method_that_mostly_falls_back(lab):
    @register_method("mumbler")
    class Mumbler(Method):
        def predict(self, lm, queries, abstain):
            return [
                Prediction(paths.ck.text, source="ck", details={"unparsed": i % 4 > 0})
                for i, paths in enumerate(lm.paths(queries))
            ]

    write("qa.jsonl", rows(range(90)))
    lab.run("mumbler,vanilla-rag")
    _, said = read_board()
    assert "The highest Score is 0.0 (mumbler, vanilla-rag), significantly above 0 of" in said
    assert "Most replies of mumbler could not be parsed" in said


def test_answers_copied_from_a_demonstration_are_counted_in_the_tables_and_the_findings(lab, undrawn):
    @register_method("parrot")
    class Parrot(Method):
        def predict(self, lm, queries, abstain):
            return [Prediction(SHORT.shots[0].answer if number(q.question) < 7 else "own") for q in queries]

    # It copies on 7 of the 10 questions, each of which has two instances and is asked in two modes.
    printed = format_tables(run("parrot,vanilla-rag", "qa.jsonl", backbone="m"))
    assert cells(printed, "parrot", "unparsed", "copied") == ["0/40", "28/40"]
    assert lab.cli("leaderboard")[0] == 0
    page = Path("leaderboards/qa.m/README.md").read_text()
    assert "- Most answers of parrot copy the answer of a demonstration in the prompt." in page
    assert values(page, "parrot", "Unparsed (%)", "Copied from a demonstration (%)") == [0, 70]


def test_a_figure_on_few_instances_or_one_that_is_traded_is_never_marked(lab):
    lab.run("knower,vanilla-rag,mute")
    board, said = read_board()
    # knower's MFS is 100 and mute's 0, but only 4 instances are in C10.
    assert cells(said, "Acc", "Significantly below it") == ["mute"]
    assert [choose_marks(board.entries, "qa", metric) for metric in ("mfs", "kf", "r_c")] == [{}] * 3


def test_across_backbones_a_gain_is_claimed_only_if_it_is_on_each(lab, undrawn):
    write("qa.jsonl", rows(range(90)))
    lab.run("knower,vanilla-rag", backbone="a")

    def winners():
        assert lab.cli("leaderboard")[0] == 0
        page = Path("leaderboards/backbones.md").read_text()
        return [cells(page, metric, "Methods")[0] for metric in ("Acc", "MFS")]

    assert winners() == ["knower", "knower"]
    lab.run("knower,vanilla-rag", backbone="b", set="upto=6")
    assert winners() == ["none", "none"]


def test_across_backbones_sizes_are_never_mixed(lab, undrawn):
    write("qa.jsonl", rows(range(90)))
    lab.run("knower,vanilla-rag", backbone="a")
    for backbone in "ab":
        lab.run("knower,vanilla-rag", backbone=backbone, limit=30)
    assert lab.cli("leaderboard")[0] == 0
    page = Path("leaderboards/backbones.md").read_text()
    assert re.findall(r"^On (\d+) instances", page, re.MULTILINE) == ["180", "60"]
    assert "columns differ" not in page and Path("leaderboards/qa.a.60-instances/README.md").exists()
