from pathlib import Path

from harness import Method, Prediction, register_method, run
from harness.plugins.method import METHODS
from harness.plugins.prompt import SHORT
from harness.reporting.boards import build_boards
from harness.reporting.document import Page, render_markdown
from harness.reporting.findings import describe_leader, show_significant
from harness.reporting.key import TERMS
from harness.reporting.standings import choose_marks
from harness.reporting.tables import format_tables
from harness.results import read
from tests.tables import cells, read_rows, values
from tests.world import number, rows, write

ABOVE_AND_BELOW = ("Significantly above vanilla-rag", "Significantly below it")
LOGGED = {"id": "extra", "question": "Which?", "context": "tin", "response": "tin", "correct": True}


def read_board():
    """Returns the one stored board, and its findings as Markdown."""
    (board,) = build_boards(read(Path("results")))
    return board, render_markdown(
        Page("", "", [describe_leader(board, "vanilla-rag"), *show_significant(board, "vanilla-rag")])
    )


def read_index():
    return Path("leaderboards/README.md").read_text()


def test_a_board_opens_with_its_leader_one_table_one_figure_and_a_key(lab, undrawn):
    write("qa.jsonl", rows(range(90)))
    lab.run("knower,vanilla-rag,mute", backbone="m")
    assert lab.cli("leaderboard")[0] == 0
    opening, _, rest = Path("leaderboards/qa.m/README.md").read_text().partition("<details>")
    # knower is right on 120 of 180 instances, and wrong on 60, where vanilla-rag has 90 of each.
    lead = (
        "knower has the highest Score, 33.3, which is 33.3 points above vanilla-rag, and every other method "
        "is significantly behind."
    )
    assert lead in opening and lead in read_index() and "# m on qa" in opening
    assert (opening.count("| Method "), opening.count("![")) == (1, 1)
    table = [row for row in read_rows(opening) if "Method" in row]
    explained = {row.get("Term") or row.get("Name") for row in read_rows(opening)}
    assert {*list(table[0])[1:], *(row["Method"].strip("()") for row in table)} <= explained
    assert cells(rest, "KF", "Meaning") == [TERMS["KF"]]
    assert "Significantly above that: knower." in rest
    assert cells(rest, "Acc", *ABOVE_AND_BELOW) == ["knower", "mute"]
    assert cells(rest, "Score", *ABOVE_AND_BELOW) == ["knower", "none"]
    assert "run --method knower,mute,oracle,vanilla-rag " in rest.partition("<summary>Commands")[2]


def test_a_lead_within_noise_is_not_claimed_and_nothing_is_marked(lab):
    write("qa.jsonl", rows(range(90)))
    lab.run("knower,vanilla-rag", set="upto=6,knower.tau=0.5")
    board, said = read_board()
    assert (
        "knower † has the highest Score, 2.2, which is 2.2 points above vanilla-rag but could be chance"
        in said
    )
    assert "no other method is significantly behind" in said
    assert "Significantly above that: none." in said
    assert cells(said, "Acc", *ABOVE_AND_BELOW) == ["none", "none"]
    assert choose_marks(board.entries, "qa", "acc") == {}


def test_all_who_tie_for_the_lead_are_named_and_so_is_a_method_that_mostly_falls_back(lab, undrawn):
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
    leaders = "mumbler (75% unparsed) and vanilla-rag"
    assert f"{leaders} share the highest Score, 0.0, and no other method competes." in said
    assert lab.cli("leaderboard")[0] == 0
    opening = Path("leaderboards/qa.smollm2-360m/README.md").read_text().partition("<details>")[0]
    assert values(opening, "mumbler (75% unparsed)", "Acc") == [50] and "- Unparsed: " in opening
    assert next(read_rows(read_index()))["mumbler"] == "0.0 (50.0) 75% unparsed"


def test_those_who_share_the_lead_are_not_counted_among_the_others(lab):
    register_method("twin")(type("Twin", (METHODS.get("knower"),), {}))
    write("qa.jsonl", rows(range(90)))
    lab.run("knower,twin,vanilla-rag")
    assert (
        "knower and twin share the highest Score, 33.3, which is 33.3 points above vanilla-rag, and every "
        "other method is significantly behind."
    ) in read_board()[1]


def test_a_method_that_had_to_answer_is_said_neither_to_be_absent_nor_to_trail_in_score(lab):
    write("qa.jsonl", rows(range(90)))
    lab.run("closed-book", mode="answer")
    lab.run("knower")
    assert "33.3, and no other method with a Score competes." in read_board()[1]
    lab.run("vanilla-rag")
    assert "and every other method with a Score is significantly behind." in read_board()[1]


def test_answers_copied_from_a_demonstration_are_counted_in_the_tables_and_the_findings(lab, undrawn):
    @register_method("parrot")
    class Parrot(Method):
        def predict(self, lm, queries, abstain):
            return [Prediction(SHORT.shots[0].answer if number(q.question) < 7 else "own") for q in queries]

    # It copies on 7 of the 10 questions, each of which has two instances and is asked in two modes.
    printed = format_tables(run("parrot,vanilla-rag", "qa.jsonl", backbone="m"))
    assert "parrot: 28 of 40 answers only repeat an example" in printed and "parsed" not in printed
    assert lab.cli("leaderboard")[0] == 0
    page = Path("leaderboards/qa.m/README.md").read_text()
    assert "| parrot (70% copied) " in page and "- Copied: " in page
    assert values(page, "parrot", "Unparsed (%)", "Copied (%)") == [0, 70]


def test_a_figure_on_few_instances_or_one_that_is_traded_is_never_marked(lab):
    lab.run("knower,vanilla-rag,mute")
    board, said = read_board()
    # knower's MFS is 100 and mute's 0, but only 4 instances are in C10.
    assert cells(said, "Acc", "Significantly below it") == ["mute"]
    assert [choose_marks(board.entries, "qa", metric) for metric in ("mfs", "kf", "r_c")] == [{}] * 3


def test_the_index_opens_with_the_methods_on_every_board(lab, undrawn):
    write("qa.jsonl", rows(range(90)))
    lab.run("knower,vanilla-rag,mute", backbone="a")
    lab.run("vanilla-rag", backbone="b", matcher="paper")
    assert lab.cli("leaderboard")[0] == 0
    a, b, *rest = read_rows(read_index())
    assert a == {
        "Board": "[a on qa](qa.a/README.md)",
        "knower": "<ins>**33.3**</ins> (66.7)",
        "mute": "0.0 (0.0) never answers",
        "vanilla-rag": "0.0 (50.0)",
    }
    assert (b["knower"], b["vanilla-rag"]) == ("", "0.0 (50.0)")
    assert rest[1]["What it measures"].endswith(
        'b and a passage, on 180 instances of qa, graded by the rule named "paper".'
    )


def test_coming_last_on_many_small_boards_does_not_move_a_method_to_the_left(lab, undrawn):
    write("qa.jsonl", rows(range(90)))
    lab.run("knower,mute,closed-book", backbone="a")
    lab.run("knower,mute", backbone="b,c")
    assert lab.cli("leaderboard", "--baseline", "knower")[0] == 0
    assert list(next(read_rows(read_index()))) == ["Board", "closed-book", "mute", "knower"]


def test_the_index_keeps_a_baseline_whose_label_is_more_than_its_name(lab, undrawn, monkeypatch):
    monkeypatch.setattr("harness.reporting.index._MOST_COLUMNS", 1)
    lab.run("knower", mode="answer", tune="upto=0:1")
    lab.run("vanilla-rag")
    assert lab.cli("leaderboard", "--baseline", "knower")[0] == 0
    assert list(next(read_rows(read_index()))) == ["Board", "knower+tuned"]


def write_gates_log():
    """Registers a gate and a control, and writes 60 responses of which 40 are right and in their passage."""
    for name, control in (("quoting", False), ("trusting", True)):

        class Gate(Method):
            judges_responses, uses_backbone = True, False

            def predict(self, lm, queries, abstain):
                return [
                    Prediction(q.response, 0.9 if self.control or q.response in q.context else 0.1)
                    for q in queries
                ]

        Gate.control = control
        register_method(name)(Gate)

    log = [
        {
            "question": f"Item {i}?",
            "context": "tin",
            "response": "tin" if i % 3 else "lead",
            "correct": i % 3 > 0,
        }
        for i in range(60)
    ]
    return write("log.jsonl", log)


def test_a_gates_pages_have_no_column_or_section_that_needs_cells(lab, undrawn):
    log = write_gates_log()
    for tau in (0, 0.05):
        lab.run("quoting,trusting", log, set=f"tau={tau}")
    lab.run("quoting", f"{log},{write('more.jsonl', [LOGGED])}", mode="answer")
    assert lab.cli("leaderboard")[0] == 0
    pages = {path.stem: path.read_text() for path in Path("leaderboards/log.gates").glob("*.md")}
    assert next(list(row) for row in read_rows(pages["tau"]) if "τ" in row) == ["τ", "Score", "Cov", "R_C"]
    assert list(next(read_rows(pages["ablations"]))) == ["Variant", "Acc", "Score"]
    assert "By task" not in Path("leaderboards/log+more.gates/README.md").read_text()
    # With so low a threshold, the gate shows every response, as the control does.
    assert "level with the best control (trusting) †, and no other gate competes." in pages["README"]


def test_gates_have_their_own_table_and_their_leader_is_set_against_the_best_control(lab, undrawn):
    # To show all the responses scores 33.3.
    lab.run("quoting,trusting", write_gates_log(), set="tau=0.5")
    lab.run("vanilla-rag")
    assert lab.cli("leaderboard")[0] == 0
    page = Path("leaderboards/log.gates/README.md").read_text()
    assert (
        "quoting has the highest Score, 66.7, which is 33.3 points above the best control (trusting)" in page
    )
    assert list(next(read_rows(page))) == ["Method", "Score", "Cov", r"R_C", "AUROC"]
    assert cells(read_index(), "[Gates on log](log.gates/README.md)", "quoting", "(trusting)") == [
        "66.7 (100.0)",
        "33.3 (50.0)",
    ]


def test_a_board_of_gates_shows_the_system_without_one_and_no_table_that_is_the_same_for_all(lab, undrawn):
    status, out, _ = lab.cli("run", "quoting,no-gate", write_gates_log(), "--set", "quoting.tau=0.5")
    assert status == 0 and "Of the responses, 66.7% are right." in " ".join(out.split())
    assert lab.cli("leaderboard")[0] == 0
    page = Path("leaderboards/log.gates/README.md").read_text()
    # 40 right less 20 wrong, of 60.
    assert values(page, "(no-gate)", "Score", "Cov", "R_C") == [33.3, 100, 33.3]
    assert cells(page, "Score", "Significantly above (no-gate)") == ["quoting"]
    assert "Answer mode" not in out + page and "Prompt:" not in page


def test_the_share_of_right_responses_is_not_taken_from_a_gate_that_left_some_unread(lab):
    read_all, unread = lab.run("quoting,trusting", write_gates_log(), set="tau=0.5").values()
    unread = unread | {"too_long": ["1"], "metrics": unread["metrics"] | {"acc": 65}}
    for printed in ([read_all, unread], [unread, read_all]):
        assert "66.7% are right" in " ".join(format_tables(printed).split())
    assert "are right" not in " ".join(format_tables([unread]).split())
