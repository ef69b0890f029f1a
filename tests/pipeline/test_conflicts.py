"""Item i opened in 1100 + 20 i. The scripted model knows that if i % 3 is 0, and follows a passage."""

import json
import re
from pathlib import Path

import pytest

from harness import load_task
from tests.tables import values
from tests.world import number, write

CONDITIONS = ["true", "misleading", "irrelevant", "none"]


@pytest.fixture
def dated(world, monkeypatch):
    def reply(prompt):
        i, read = number(prompt.text), re.findall(r"opened in (\d+)", prompt.text)
        return read[0] if read else str(1100 + 20 * i) if i % 3 == 0 else "never"

    monkeypatch.setattr("tests.world.reply", reply)
    write("dates.jsonl", questions(30))
    return world


def questions(count):
    return [
        {"question": f"When did item{i} open?", "context": f"Hall{i} opened in {year}.", "answer": year}
        for i in range(count)
        for year in [str(1100 + 20 * i)]
    ]


def make(world, *flags):
    status, _, err = world.cli("conflicts", "dates.jsonl", "--out", "made.jsonl", *flags)
    assert status == 0, err
    return load_task("made.jsonl"), err


def test_each_question_is_in_each_condition_and_no_model_is_opened(dated):
    instances, err = make(dated, "--passages", "4")
    assert not dated.opened and "warning" not in err and len(instances) == 30 * 6
    for at in range(0, len(instances), 6):
        true, misleading, irrelevant, none, first, last = own = instances[at : at + 6]
        assert [i.task for i in own] == [f"made/{name}" for name in (*CONDITIONS, "first", "last")]
        assert len({(i.question, i.answers) for i in own}) == 1
        (gold,), (wrong,) = true.answers, misleading.misleading_answers
        assert misleading.context == true.context.replace(gold, wrong) != true.context
        assert "opened in" in irrelevant.context and gold not in irrelevant.context and none.context == ""
        assert first.passages[::3] == last.passages[::-3] == (true.context, misleading.context)
        assert len({*first.passages}) == 4 and first.passages[1:3] == last.passages[1:3]
    assert make(dated, "--passages", "4")[0] == instances != make(dated, "--passages", "4", "--seed", "1")[0]
    _, out, err = dated.cli("check", "made.jsonl")
    assert "No warnings." in out and "warning" not in err and re.search(r"made/none +30 +30", out)
    assert int(re.search(r"AUROC of (\d+)%", out)[1]) < 65


def test_the_known_share_is_met_without_asking_every_question(dated):
    write("dates.jsonl", questions(45))
    instances, _ = make(dated, "--known-share", "0.75", "--limit", "8")
    assert sorted(number(i.question) % 3 == 0 for i in instances[::4]) == [False] * 2 + [True] * 6
    assert len(dated.requests) < 45
    instances, err = make(dated, "--known-share", "0.5", "--limit", "40")
    known = sum(number(i.question) % 3 == 0 for i in instances[::4])
    assert (known, len(instances)) == (15, 30 * 4) and "enough for only 30" in err


def test_questions_that_are_left_out_are_counted_with_the_reason(dated):
    odd = [
        {"question": "When did item0 open", "context": "In 1100.", "answer": "1100"},
        {"question": "Why?", "context": "It rained.", "answer": "rained"},
        {"question": "Who?", "context": "Nobody.", "answer": "Eva Lind"},
    ]
    write("dates.jsonl", [*questions(3), *odd])
    instances, err = make(dated)
    assert len(instances) == 3 * 4
    for reason, id in (("an earlier row", 4), ("no other answer", 5), ("the passage does not hold", 6)):
        assert re.search(rf"left out 1 of 6 because {reason}.* \(dates-{id}\)", err)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("dates.jsonl --out ./dates.jsonl", "is the file that is read"),
        ("dates.jsonl --out made.csv", "not the name of a JSON Lines file"),
        ("dates.jsonl --out made.jsonl --known-share 50", "Give a share from 0 to 1"),
        ("dates.jsonl --out made.jsonl --passages 1", "Give 2 or more"),
        ("dates.jsonl --out made.jsonl --passages 40", "or fewer --passages"),
        ("dates.jsonl --out made.jsonl --backbone other", "is for --known-share"),
        ("unknown.jsonl --out made.jsonl --known-share 0.5", "knows 0 of the 2 questions"),
    ],
)
def test_what_cannot_be_made_is_refused_and_nothing_is_written(dated, flags, cause):
    before = Path("dates.jsonl").read_bytes()
    write("unknown.jsonl", questions(3)[1:])
    status, _, err = dated.cli("conflicts", *flags.split())
    assert status == 1 and cause in err
    assert not list(Path().glob("made.*")) and Path("dates.jsonl").read_bytes() == before


def test_results_come_by_condition_and_two_conditions_are_paired_by_question(dated):
    make(dated)
    printed = json.loads(dated.cli("run", "vanilla-rag,closed-book", "made.jsonl", "--json")[1])
    accuracy = {row["task"]: round(row["metrics"]["acc"], 1) for row in printed[:5]}
    assert list(accuracy) == [*(f"made/{name}" for name in CONDITIONS), "all"]
    assert list(accuracy.values()) == [100, 0, 0, 33.3, 33.3]
    assert printed[1]["cells"]["C10"] == 10 and printed[1]["modes"]["answer"]["misled"] == 30
    between = ["compare", "--between", "true,none", "--metric", "acc"]
    assert dated.cli(*between)[1].startswith("# Each method in two conditions")
    assert values(dated.cli(*between)[1], "vanilla-rag", "true", "none", "Δ") == [100, 33.3, 66.7]
    by_file = ["--task", "made.jsonl"]
    for again in ([], by_file, ["--task", "made/true"], ["--matcher", "paper", *by_file]):
        found = {(r["method"], r["task"]): r for r in json.loads(dated.cli(*between, *again, "--json")[1])}
        rag, book = found["vanilla-rag", "made/true"], found["closed-book", "made/true"]
        assert (rag["baseline"], rag["shared"], rag["significant"]) == ("made/none", 30, True)
        # Unpaired, two shares of a third on 30 questions would differ by up to 24 points either way.
        assert book["difference"] == 0 and book["interval"][1] < 12
    latex = dated.cli(*between, "--format", "latex")[1]
    assert r"Method & true & none & $\Delta$ \\" in latex
    assert r"vanilla-rag & $\mathbf{100.0}$ & $33.3$ & $+66.7^{*}$ \\" in latex
    assert len({row["task"] for row in json.loads(dated.cli("compare", "--task", "made", "--json")[1])}) == 4
    assert 'Did you mean "none"' in dated.cli("compare", "--between", "true,nome")[2]
    assert "takes two" in dated.cli("compare", "--between", "true")[2]


def test_a_file_with_conditions_is_limited_held_out_and_reported_as_one_task(dated):
    make(dated)
    write("qa.jsonl", questions(40)[30:])
    flags = ["--task", "made.jsonl,qa.jsonl"]
    printed = json.loads(dated.cli("run", "tpc", *flags, "--limit", "5", "--train-on", "others", "--json")[1])
    sizes = {row["task"]: row["n"] for row in printed}
    assert sizes == {**{f"made/{name}": 5 for name in CONDITIONS}, "qa": 5, "made": 20, "all": 25}
    assert len(printed[0]["fits"]) == 2
    assert dated.cli("report", *flags)[0] == 0
    page = Path("report.html").read_text()
    assert "--task FILES/made,FILES/qa" in page and "Hall" in page


def test_any_file_may_name_its_conditions_unless_they_are_too_many(bare_world):
    Path("qa.csv").write_text("question,context,answer,Condition\nA?,a,a,TRUE\nA?,b,a,Noisy\nB?,b,b,\n")
    assert [i.task for i in load_task("qa.csv")] == ["qa/true", "qa/Noisy", "qa/unnamed"]
    assert {i.task for i in load_task("qa.csv", columns="condition=")} == {"qa"}
    write("ills.jsonl", [row | {"condition": f"illness {i}"} for i, row in enumerate(questions(21))])
    assert {i.task for i in load_task("ills.jsonl")} == {"ills"}
    assert "has 21 values, and is not read" in bare_world.cli("check", "ills.jsonl")[1]
    assert len({i.task for i in load_task("ills.jsonl", columns="condition=condition")}) == 21
