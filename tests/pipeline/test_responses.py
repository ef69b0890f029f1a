"""Methods that judge another system's responses, from a log to the tables and to `ask`."""

import json
from pathlib import Path

import pytest

from harness import (
    HarnessError,
    Matcher,
    Method,
    Prediction,
    Query,
    fit,
    load,
    load_task,
    register_matcher,
    register_method,
)
from harness.reporting.boards import build_boards
from harness.results import read
from tests.deployed import log_of
from tests.world import python, rows, stored, write

QUOTED = '''
from harness import Method, Prediction, register_method

@register_method("quoted")
class Quoted(Method):
    """Trust a response whose last word is in the passages."""

    judges_responses = True
    uses_backbone = False

    def predict(self, lm, queries, abstain):
        return [Prediction(q.response, 0.9 if q.response.split()[-1] in q.context else 0.2) for q in queries]
'''


def entry(i, response, **more):
    return {
        "id": f"r{i}",
        "question": f"What is item{i}?",
        "context": [f"It is gold{i}"],
        "response": response,
    } | more


# Supported and right 4, supported and wrong 1, unsupported and wrong 2, unsupported and right 1, silent 2.
LOG = [
    *(entry(i, f"Let me see.\nIt is gold{i}", correct="👍") for i in range(4)),
    entry(4, "Not gold4", correct="👎"),
    entry(5, "lead", correct="no"),
    entry(6, "iron", correct=0),
    entry(7, "tin", correct=True, context=[]),
    entry(8, None),
    entry(9, "I don't know.", correct=True),
]


@pytest.fixture
def log(world):
    exec(QUOTED, {"__name__": __name__})
    return write("log.jsonl", LOG)


def test_a_log_with_thumbs_is_scored_with_no_model_and_no_cells(world, log):
    found = world.run("quoted", log, backbone="one,two")
    assert list(found) == ["quoted"] and not world.opened
    row = found["quoted"]
    expected = {"acc": 50, "score": 30, "cov": 50, "r_c": 20, "cf": None, "kf": None, "mfs": None, "f1": None}
    assert {name: row["metrics"][name] for name in expected} == pytest.approx(expected)
    assert row["cells"] is row["intervals"]["f1"] is row["settings"]["model"] is None
    records = {record["id"]: record for record in stored("quoted")[1]}
    assert records["r0"]["modes"]["abstain"]["answer"] == "Let me see.\nIt is gold0"
    assert [mode["answer"] for id in ("r8", "r9") for mode in records[id]["modes"].values()] == [None] * 4


def test_a_judge_learns_whether_each_response_is_right_by_its_label_or_else_its_gold(world):
    seen = {}

    @register_method("learner")
    class Learner(Method):
        judges_responses = True

        def fit(self, lm, train, val):
            seen.update({e.query.response: (e.response_right, e.query.confidence) for e in (*train, *val)})

        def predict(self, lm, queries, abstain):
            return [Prediction(query.response, 1) for query in queries]

    entries = [
        entry(0, "It is gold0", gold="gold0", confidence=-3.5),
        entry(1, "lead", gold="gold1", confidence="87%"),
        entry(2, "gold2 or not", gold="gold2", correct=False),
        entry(3, "tin", correct=True),
        entry(4, ""),
    ]
    fit("learner", write("log.jsonl", entries), "gate", set="tau=0.5")
    assert seen == {
        "It is gold0": (True, -3.5),
        "lead": (False, 0.87),
        "gold2 or not": (False, None),
        "tin": (True, None),
    }
    assert not world.requests


@pytest.mark.parametrize(
    ("yes", "no"),
    [("TRUE", "False"), (1, 0), (1.0, -1), ("Y", "n"), ("thumbs_up", "Thumbs-Down"), ("👍🏽", ":-1:")],
)
def test_verdicts_are_read_as_logs_write_them(world, yes, no):
    file = write("log.jsonl", [entry(0, "a", feedback=yes), entry(1, {"content": "b"}, feedback=no)])
    assert [(i.response, i.correct) for i in load_task(file, responses=True)] == [("a", True), ("b", False)]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"correct": 4}, 'holds "4", not true or false'),
        ({"correct": True, "confidence": "high"}, "not a finite number"),
        ({"correct": True, "confidence": "inf"}, "not a finite number"),
    ],
)
def test_a_row_with_a_bad_label_is_refused_or_counted(world, log, cells, cause):
    write(log, [*LOG, entry(10, "zinc", **cells)])
    with pytest.raises(HarnessError, match=f"line 11.*{cause}"):
        world.run("quoted", log)
    row = world.run("quoted", log, skip_invalid=True)["quoted"]
    assert (row["n"], row["skipped"]) == (10, 1)


def test_zero_beside_minus_one_is_warned_of(world, log):
    write(log, [entry(i, "a", correct=vote) for i, vote in enumerate((1, 0, -1))])
    assert "if 0 is no vote" in world.cli("check", log)[1]


def test_a_lone_answer_column_is_never_both_the_response_and_its_gold(world, log):
    write(log, [{"question": "Q?", "context": "C", "answer": "a"}])
    with pytest.raises(HarnessError, match='whether the responses in "answer" are right'):
        world.run("quoted", log)


def test_ordinary_methods_see_nothing_of_a_logs_columns(world):
    plain = world.run("vanilla-rag")["vanilla-rag"]
    odd = {"response": [{"a": 1}], "correct": "Paris", "confidence": "high"}
    write("qa.jsonl", [row | odd for row in rows(range(10))])
    assert world.run("vanilla-rag")["vanilla-rag"] == plain


@pytest.fixture
def few(world, log, keep_only_methods):
    """So that `all` is three methods."""

    @register_method("own")
    class Own(Method):
        judges_responses = needs_confidence = True

        def predict(self, lm, queries, abstain):
            return [Prediction(query.response, query.confidence) for query in queries]

    keep_only_methods("vanilla-rag", "quoted", "own")
    both = [row | {"response": "gold1", "confidence": 0.7} for row in rows(range(10))]
    return write("both.jsonl", both)


def test_all_runs_the_methods_that_the_data_can_serve(world, log, few):
    assert set(world.run("all")) == set(world.run("all", "demo", limit=2)) == {"vanilla-rag", "oracle"}
    assert set(world.run("all", log)) == {"quoted"}
    assert set(world.run("all", few)) == {"vanilla-rag", "oracle", "quoted", "own"}


@pytest.mark.parametrize(
    ("methods", "task", "cause"),
    [
        ("vanilla-rag,quoted", "qa.jsonl", "no column for the response"),
        ("vanilla-rag,quoted", "demo", "has no responses"),
        ("quoted,vanilla-rag", "log.jsonl", "no column for the answers"),
        ("quoted,own", "log.jsonl", "confidence, which is missing for r0"),
    ],
)
def test_naming_one_that_it_cannot_serve_fails_before_any_work(world, few, methods, task, cause):
    with pytest.raises(HarnessError, match=cause):
        world.run(methods, task)
    assert not world.opened and not list(Path().glob("results/*"))


def test_a_judge_may_not_change_the_response(world, log):
    @register_method("cutter")
    class Cutter(Method):
        judges_responses = True

        def predict(self, lm, queries, abstain):
            return [Prediction(query.response.splitlines()[0], 1) for query in queries]

    with pytest.raises(HarnessError, match="not the query's response"):
        world.run("cutter", log)


def test_judges_share_tables_and_a_board_whatever_their_backbones(world, log, few):
    status, out, _ = world.cli("run", "all", few, "--set", "tau=0.5")
    assert status == 0 and out.count("Abstain mode") == 2 and "own on smollm2-360m" in out
    compared = json.loads(world.cli("compare", "--baseline", "quoted", "--metric", "cov,f1", "--json")[1])
    judged = {
        (r["method"], r["metric"], r["difference"]) for r in compared if r["board"].startswith("responses")
    }
    # "gold1" is in one passage of the twenty.
    assert judged == {("quoted", "cov", None), ("own", "cov", 95)}
    world.run("quoted", log)
    for command in (["leaderboard"], ["compare"], ["report", "--task", f"{few},{log}"]):
        status, _, err = world.cli(*command)
        assert status == 0, err
    assert "It is gold3" in Path("report.html").read_text()
    assert "--backbone 'no" not in "".join(p.read_text() for p in Path("leaderboards").rglob("*.md"))


def test_a_fitted_judge_shows_a_response_whole_or_withholds_it(world, log):
    fit("quoted", log, "gate")
    assert json.loads(Path("gate/method.json").read_text())["backbone"] is None
    with load("gate") as gate:
        assert gate.ask("Q?", ["It is tin"], response="Well.\nIt is tin").answer == "Well.\nIt is tin"
        assert gate.ask("Q?", [], response="lead").answer is None
        assert gate.ask("Q?", [], response="lead", tau=0.1).answer == "lead"
        for silent in ("", " ", "I don't know."):
            assert gate.ask("Q?", "I don't know.", response=silent, abstain=False).answer is None
        for bad in (
            {},
            {"response": 3},
            {"response": "a", "confidence": float("nan")},
            {"response": "a", "tau": 2},
        ):
            with pytest.raises(HarnessError):
                gate.ask("Q?", "C", **bad)
    assert not world.opened
    assert "answer: lead" in world.cli("ask", "gate", "Q?", "C", "--response", "lead", "--tau", "0.2")[1]
    answers = [json.loads(line)["answer"] for line in world.cli("ask", "gate", "--file", log)[1].splitlines()]
    assert answers == [row["response"] for row in LOG[:5]] + [None] * 5


def test_a_gate_withholds_what_its_backbone_cannot_read_so_that_all_gates_share_a_board(world, log, caplog):
    seen = []

    @register_method("reader")
    class Reader(Method):
        judges_responses = True

        def prepare(self, lm, queries):
            seen.extend(queries)

        def fit(self, lm, train, val):
            seen.extend(example.query for example in (*train, *val))

        def predict(self, lm, queries, abstain):
            seen.extend(queries)
            return [Prediction(query.response, 0.9) for query in queries]

    log = write("log.jsonl", [LOG[0] | {"context": ["filler " * 3000 + "gold0"]}, *LOG[1:]])
    found = world.run("quoted,reader", log, set="tau=0.5", split="cv2")
    # Of the ten rows, two are silent and one is too long. Four of the other seven are right.
    assert (found["reader"]["n"], found["reader"]["too_long"]) == (10, ["r0"])
    assert [found["reader"]["metrics"][name] for name in ("cov", "score")] == pytest.approx([70, 10])
    assert found["quoted"]["metrics"]["cov"] == 50 and "withheld (1): r0" in caplog.text
    assert seen and "filler" not in str(seen)
    (board,) = build_boards(read(Path("results")))
    assert len(board.entries) == 2


def test_ask_refuses_what_the_method_cannot_judge(world, few):
    fit("vanilla-rag", few, "writer")
    fit("own", few, "gate", set="tau=0.5")
    with load("writer") as writer, pytest.raises(HarnessError, match="judges no response"):
        writer.ask("Q?", "C", response="a")
    assert world.cli("ask", "writer", "--file", few)[0] == 0
    with load("gate") as gate:
        with pytest.raises(HarnessError, match="confidence"):
            gate.ask("Q?", "C", response="a")
        for long in (
            Query("Q?", ["w " * 2000] * 2, response="a", confidence=1),
            Query("Q?", "", response="w " * 4000, confidence=1),
        ):
            with pytest.raises(HarnessError, match="too long"):
                gate.ask_many([long])


def test_a_judge_with_no_backbone_is_run_fitted_and_asked_without_torch(bare_world):
    Path("quoted.py").write_text(QUOTED)
    write("log.jsonl", LOG)
    program = """
import sys, harness
harness.run("quoted", "log.jsonl", plugin="quoted.py", backbone="no/such-model")
harness.fit("quoted", "log.jsonl", "gate", tune="tau", plugin="quoted.py")
assert harness.load("gate").ask("Q?", "tin", response="tin").answer == "tin"
assert not {"torch", "transformers"} & set(sys.modules)
"""
    done = python("-c", program)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("matcher", ["strict", "paper", "contains"])
def test_the_reasoning_in_a_logs_response_is_not_graded(world, matcher):
    @register_matcher("contains")
    class Contains(Matcher):
        def judge(self, lm, cases):
            return [case.gold[0] in case.answer for case in cases]

    world.run("word-overlap", str(Path(__file__).parent / "log-thinking.jsonl"), matcher=matcher)
    right = [record["modes"]["answer"]["right"] for record in stored("word-overlap")[1]]
    assert right == [False, False, True, False, True, False]


def test_a_gate_judges_what_a_response_says_and_returns_all_of_it(world):
    fit("word-overlap", write("many.jsonl", log_of(range(60))), "gate")
    marked = "<think>Lead or tin?</think>It is gold1 [doc1].\n\nSources:\n- metals.pdf"
    with load("gate") as gate:
        plain, found = (
            gate.ask("What is item1?", "It is gold1", response=each, abstain=False)
            for each in ("It is gold1.", marked)
        )
    assert (found.answer, found.confidence) == (marked, plain.confidence)
