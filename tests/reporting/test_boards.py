import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from harness import register_task
from harness.plugins.task import TASKS
from harness.reporting.boards import build_boards
from harness.reporting.provenance import describe_limits, show_commands
from harness.results import read
from harness.results import write as write_result
from tests import world as model
from tests.tables import read_rows
from tests.world import rows, write


def found():
    return build_boards(read(Path("results")))


def methods(board):
    return [entry.method for entry in board.entries]


@pytest.mark.parametrize(
    "other",
    [{"matcher": "paper"}, {"limit": 5}, {"backbone": "other"}, {"max_risk": 0.5}, {"split": "holdout"}],
    ids=str,
)
def test_other_instances_matchers_backbones_and_risks_are_never_ranked_together(lab, other):
    lab.run("vanilla-rag")
    lab.run("tpc", **other)
    assert sorted(map(methods, found())) == [["tpc", "oracle"], ["vanilla-rag", "oracle"]]
    assert len({board.slug for board in found()}) == 2


def test_other_passages_under_the_same_ids_are_other_instances(lab):
    lab.run("vanilla-rag")
    write("qa.jsonl", [row | {"context": "This passage names nothing"} for row in rows(range(10))])
    lab.run("tpc")
    assert sorted(map(methods, found())) == [["tpc", "oracle"], ["vanilla-rag", "oracle"]]


def test_each_way_of_fitting_has_a_board_and_what_learns_nothing_stands_on_all(lab):
    lab.run("vanilla-rag", split="cv3")
    for flags in ({}, {"split": "cv2"}, {"seed": 1}, {"train_on": write("more.jsonl", rows(range(20, 30)))}):
        lab.run("knower", **flags)
    assert list(map(methods, found())) == [["knower", "vanilla-rag", "oracle"]] * 3
    assert sorted(len(board.find_entry("knower").series["answer"]) for board in found()) == [1, 1, 2]
    assert not any(board.variants for board in found())


def test_seeds_that_split_one_draw_stand_beside_a_method_that_was_run_once(lab):
    lab.run("vanilla-rag", limit=6)
    lab.run("knower", limit=6, limit_seed=0, seed="0,1,2")
    (board,) = found()
    assert [len(board.find_entry(name).series["answer"]) for name in ("knower", "vanilla-rag")] == [3, 1]


def test_the_entry_is_the_one_nearest_to_the_defaults_and_not_the_best(lab):
    lab.run("knower", set="upto=0")
    lab.run("knower", set="upto=999,tau=0.3")
    (board,) = found()
    entry, (variant,) = board.find_entry("knower"), board.variants["knower"]
    assert (entry.name, entry.get_value("qa", "acc"), variant.get_value("qa", "acc")) == ("knower †", 50, 70)


def test_runs_in_one_mode_each_make_one_entry(lab):
    lab.run("closed-book,tpc", mode="answer", prompt="plain")
    lab.run("closed-book", mode="abstain", prompt="plain")
    (board,) = found()
    assert [board.find_entry("closed-book").get_value("qa", name) for name in ("acc", "cov")] == [40, 70]
    assert board.find_entry("tpc").get_value("qa", "cov") is None and not board.variants
    assert "Run in answer mode only: tpc." in describe_limits(board, board.entries)


def test_differing_cell_labels_are_flagged(lab, monkeypatch):
    lab.run("closed-book,vanilla-rag")
    usual, opened = model.reply, lab.open

    def open_rounded(*flags):
        backend = opened(*flags)
        backend.script = lambda prompt: "gold1" if "item1?" in prompt.text else usual(prompt)
        backend.card = replace(backend.card, dtype="bfloat16")
        return backend

    monkeypatch.setattr(lab, "open", open_rounded)
    lab.run("tpc", cache="other", set="tau=0.5")
    (board,) = found()
    (flag,) = (line for line in describe_limits(board, board.entries) if "Cell labels differ" in line)
    assert "for tpc (bfloat16 on cpu), 2 instances are in other cells" in flag
    lab.run("p-true", cache="other")
    (board,) = found()
    (flag,) = (line for line in describe_limits(board, board.entries) if "Cell labels differ" in line)
    assert ", 2 instances are in other cells" in flag


def test_a_repeat_that_disagrees_is_a_variant_and_one_that_agrees_is_named(lab):
    lab.run("closed-book,vanilla-rag")
    _, _, rag = read(Path("results"))
    settings = rag.settings.model_copy(update={"split": "cv2"})
    for method in ("closed-book", "vanilla-rag"):
        write_result(rag.model_copy(update={"method": method, "settings": settings}), Path("results"))
    (board,) = found()
    assert {entry.name: entry.get_value("qa", "acc") for entry in board.unfold().entries} == {
        "closed-book (split=cv5)": 40,
        "closed-book (split=cv2)": 50,
        "vanilla-rag": 50,
        "(oracle)": 70,
    }
    note = "Runs of vanilla-rag that differ in split have the same outcomes, and are shown once."
    assert note in describe_limits(board, board.entries) and note in lab.cli("compare")[1]


def test_a_copy_with_other_figures_is_announced(lab, caplog):
    lab.run("closed-book,vanilla-rag")
    _, _, rag = read(Path("results"))
    write_result(rag.model_copy(update={"method": "closed-book"}), Path("results/merged"))
    found()
    assert "2 copies of" in caplog.text and "closed-book" in caplog.text


def test_an_answer_mode_run_and_a_tuned_abstain_mode_run_make_one_entry(lab):
    lab.run("tpc", mode="answer")
    lab.run("tpc", mode="abstain")
    (board,) = found()
    assert list(board.find_entry("tpc").results) == ["answer", "abstain"] and not board.variants


def test_the_commands_shown_store_the_same_results_again(lab):
    write("more.jsonl", rows(range(20, 30)))
    lab.run("tpc,closed-book", mode="answer", matcher="paper", prompt="plain", limit=6, seed=2)
    lab.run("knower", train_on="more.jsonl", split="cv2", max_risk=0.5, set="upto=4,search=true")
    lab.run("knower", "qa.jsonl,more.jsonl", train_on="others", backbone="a b")
    lab.run("knower", limit=6, limit_seed=0, seed="0,1")
    lab.run("tpc,vanilla-rag", set="tau=0.5")
    lab.run("tpc", set="tau=0.3", tune="tau")
    code, _ = show_commands(read(Path("results")))
    Path("results").rename("first")
    for line in code.lines:
        typed = line.replace("FILES/qa", "qa.jsonl").replace("FILES/more", "more.jsonl")
        assert lab.cli(*shlex.split(typed)[3:])[0] == 0
    first, again = (sorted(path.name for path in Path(folder).glob("*/*")) for folder in ("first", "results"))
    assert first == again and len(first) == 30


@pytest.mark.parametrize(
    ("method", "flags", "typed"),
    [
        ("tpc", {}, ""),
        ("tpc", {"tune": "tau"}, ""),
        ("tpc", {"mode": "answer"}, "--mode answer"),
        ("vanilla-rag", {"set": "tau=0.5"}, ""),
        ("tpc", {"prompt": "plain", "matcher": "paper"}, "--prompt plain --matcher paper"),
        ("tpc", {"set": "tau=0.5"}, "--set tau=0.5"),
    ],
)
def test_a_command_has_only_the_flags_that_are_not_defaults(lab, method, flags, typed):
    lab.run(method, **flags)
    (line,) = show_commands([found()[0].find_entry(method).result])[0].lines
    assert line.partition("--split cv5")[2].partition("--device")[0].strip() == typed


def copy(method, facts=None, **settings):
    """Store a method's first result again, as if it had been made under other settings."""
    result = next(result for result in read(Path("results")) if result.method == method)
    changes = {"settings": result.settings.model_copy(update=settings)}
    changes["facts"] = result.facts.model_copy(update=facts or {})
    return write_result(result.model_copy(update=changes), Path("results"))


@pytest.mark.parametrize(
    ("settings", "typed"),
    [
        ({"prompt": "plain"}, "--prompt plain"),
        ({"prompt": {"name": "terse.toml", "system": "Be terse."}}, "--prompt FILES/terse.toml"),
        ({"matcher_options": {"cut": 0.5}}, "--set matcher.cut=0.5"),
        ({"matcher_code": "abcdef12"}, "--plugin FILES/a.py,FILES/b.py"),
    ],
)
def test_another_prompt_or_another_matcher_of_the_same_name_has_its_own_board(lab, settings, typed):
    lab.run("tpc")
    copy("tpc", {"plugins": ["a.py", "b.py"]}, **settings)
    usual, other = found()
    assert (methods(usual), methods(other)) == (["tpc", "oracle"], ["tpc"])
    assert typed in show_commands([other.anchor])[0].lines[0]


def test_each_version_of_a_plugin_has_its_own_line(lab, undrawn):
    lab.run("knower,vanilla-rag")
    (first,) = Path("results").glob("*/knower.*.json")
    copy("knower", code="aaaaaa11")
    copy("knower", code="bbbbbb22")
    first.unlink()
    (board,) = found()
    assert [entry.name for entry in board.entries][:2] == ["knower@aaaaaa", "knower@bbbbbb"]
    assert any("knower was edited between runs" in line for line in describe_limits(board, board.entries))
    status, out, _ = lab.cli("compare", "--baseline", "knower@bbbbbb")
    assert status == 0 and {"knower@aaaaaa", "knower@bbbbbb"} <= {row.get("Method") for row in read_rows(out)}


def test_a_board_is_named_for_its_data_and_model_and_for_more_only_where_two_would_clash(lab):
    lab.run("tpc,vanilla-rag", backbone="m")
    for flags in ({"limit": 5}, {"limit": 5, "limit_seed": 1}, {"prompt": "plain"}, {"matcher": "paper"}):
        lab.run("tpc", backbone="m", **flags)
    lab.run("tpc", backbone="n", prompt="plain")
    titles = {board.slug: board.title for board in found()}
    assert len(set(titles.values())) == 6
    assert titles.items() > {
        ("qa.m", "m on qa"),
        ("qa.n", "n on qa"),
        ("qa.m.10-instances", "m on qa (10 instances)"),
        ("qa.m.prompt-plain", "m on qa (prompt plain)"),
        ("qa.m.matcher-paper", "m on qa (matcher paper)"),
    }


def test_a_second_risk_is_named_once_in_its_boards_folder(lab):
    lab.run("tpc,knower", backbone="m", max_risk=0.5)
    lab.run("tpc", backbone="m", max_risk=0.2)
    assert {board.slug for board in found()} == {"qa.m.max-risk", "qa.m.max-risk-0.2"}


def test_the_benchmarks_are_called_five_only_if_no_plugin_has_added_one(lab):
    def name_all():
        tasks = [name for name, task in TASKS.all().items() if task.benchmark]
        result = lone.model_copy(update={"settings": lone.settings.model_copy(update={"tasks": tasks})})
        return build_boards([result])[0].title

    lab.run("oracle", backbone="m")
    (lone,) = read(Path("results"))
    assert name_all() == "m on the five benchmarks"
    register_task("sixth", benchmark=True)(lambda data: [])
    assert name_all() == "m on the benchmarks"
