import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from harness.pipeline.score import score
from harness.plugins.method import METHODS
from harness.reporting.document import Bullets, Code, Heading, Link, Page, Table, Value, render_markdown
from tests.tables import cells, have_intervals, marks, read_rows, values
from tests.world import python, rows, write

ANSWER = ("Acc", "CF", "KF", "MFS")
ABSTAIN = ("Score", "Cov", "R_C", "F1")
AREAS = ("AUROC", "AURC")


def page(path):
    return Path("leaderboards", path).read_text()


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_best_and_those_close_to_it_are_marked_and_controls_never(lab, undrawn):
    # Of 90 questions, 30 are known. Each of those that a method trusts PK on is one more right in 180.
    write("qa.jsonl", rows(range(90)))
    lab.run("knower,vanilla-rag,closed-book,mute", backbone="m")
    lab.run("knower,vanilla-rag,mute", backbone="close", set="upto=6")
    assert lab.cli("leaderboard")[0] == 0
    shown = page("qa.m/README.md")
    expected = {
        "knower": ([66.7, 100, 100, 100], ["best", None, None, "best"]),
        "vanilla-rag": ([50, 100, 0, 50], [None] * 4),
        "closed-book": ([33.3, 0, 100, 50], [None] * 4),
        "mute": ([0, 0, 0, 0], [None] * 4),
        "(oracle)": ([66.7, 100, 100, 100], [None] * 4),
    }
    assert [row["Method"] for row in read_rows(shown) if "CF" in row] == list(expected)
    assert {
        name: (values(shown, name, *ANSWER), marks(shown, name, *ANSWER)) for name in expected
    } == expected
    assert have_intervals(shown, "knower", *ANSWER) == [True] * 4
    assert have_intervals(shown, "vanilla-rag", *ANSWER) == [True, False, False, False]
    assert values(shown, "knower", *ABSTAIN, *AREAS) == [33.3, 33.3, 0, 66.7, 75, 15.1]
    assert marks(shown, "knower", *ABSTAIN, *AREAS) == ["best", None, None, "best", None, None]
    assert values(shown, "mute", *ABSTAIN, *AREAS) == [0, 0, None, 50, None, None]
    assert "a Score of 0 and an F1 of 50.0." in shown
    assert values(shown, "qa", "Instances", "Questions", "C00", "C01", "C10", "C11") == [
        180,
        90,
        60,
        60,
        30,
        30,
    ]
    assert values(shown, "knower", "Fits", "Examples", "Over the cap", "Pairs kept", "Steps") == [
        5,
        7,
        None,
        None,
        3,
    ]
    assert cells(shown, "knower", "Answers changed (%)") == ["16.7 from vanilla-rag"]
    assert values(shown, "knower", "First loss", "Last loss", "Held-out pairs") == [2.5, None, 40]
    assert values(shown, "knower", "Before", "After", "Odds raised") == [25, 62.5, 87.5]
    close = page("qa.close/README.md")
    assert marks(close, "vanilla-rag", *ANSWER) == ["bold", None, None, "bold"]
    assert cells(close, "knower †", "Options that are not the defaults") == ["upto=6"]


def test_each_analysis_has_its_page(lab, undrawn):
    write("more.jsonl", rows(range(10, 16)))
    flags = {"task": "qa.jsonl,more.jsonl", "backbone": "m"}
    lab.run("knower,vanilla-rag,closed-book", **flags)
    lab.run("knower", set="upto=0", **flags)
    lab.run("knower", set="search=true", **flags)
    lab.run("knower", train_on="others", **flags)
    assert lab.cli("leaderboard")[0] == 0
    # Of 32 instances, 12 are known, and answered rightly at 0.9. Of the rest, at 0.4, half are right.
    tau, ablations = page("qa+more.m/tau.md"), page("qa+more.m/ablations.md")
    assert values(tau, "0.40", *ABSTAIN) == [37.5, 100, 31.2, 0]
    assert values(tau, "0.45", *ABSTAIN) == [37.5, 37.5, 0, 66.7]
    assert values(tau, "0.95", *ABSTAIN) == [0, 0, None, 47.6]
    assert values(ablations, "upto=0", *ANSWER, "Score") == [50, 100, 0, 50, 0]
    differences = ablations[ablations.index("| Difference") :]
    assert values(differences, "search=true", "Acc", "MFS", "Score") == [0, 0, 0]
    assert not any(
        "upto=0" in cell for row in read_rows(page("qa+more.m/README.md")) for cell in row.values()
    )
    assert "knower (upto=0, search=false)" in page("qa+more.m/README.md")
    assert "--train-on" not in page("qa+more.m/README.md")
    grid = {(1, 2): 12.0, (1, 4): 14.0, (3, 2): 32.0, (3, 4): 34.0}
    panels = {"Acc (%)": grid, "AUROC (%)": dict.fromkeys(grid, 75.0)}
    assert repr((["deep_layer", "wide_layer"], panels)) in page("qa+more.m/layers-knower.svg")
    assert values(page("qa+more.m/layers.md"), "[3, 4]", "Acc", "AUROC") == [34, 75]
    held_out = page("qa+more.m.other-tasks/README.md")
    acc = held_out.partition("knower: Acc")[2]
    assert values(acc, "qa", "Held out", "In distribution", "Difference", "Difference 2") == [70, 70, 0, 20]
    assert cells(acc, "qa", "Baseline") == ["vanilla-rag 50.0"]
    assert "left out of its fit: none." in held_out and "test fold for knower." in held_out
    for name in (
        "qa+more.m/README.md",
        "qa+more.m/tau.md",
        "qa+more.m/ablations.md",
        "qa+more.m/layers.md",
        "qa+more.m.other-tasks/README.md",
    ):
        for fact in ("Backbone: scripted", "32 instances on 16 questions", "Split: cv5", "C10 holds only 6"):
            assert fact in page(name)
        assert "python -m harness run --method" in page(name)


def test_a_tuned_threshold_does_not_stop_a_method_from_being_a_held_out_boards_baseline(lab, undrawn):
    flags = {"task": f"qa.jsonl,{write('more.jsonl', rows(range(10, 16)))}", "backbone": "m", "tune": "tau"}
    lab.run("knower,vanilla-rag", train_on="other-groups", **flags)
    assert lab.cli("leaderboard")[0] == 0
    shown = page("qa+more.m.other-tasks/README.md")
    acc = shown.partition("knower: Acc")[2]
    assert values(acc, "qa", "Held out", "Difference", "Difference 2") == [70, None, 20]
    assert cells(acc, "qa", "In distribution", "Baseline") == ["not run", "vanilla-rag 50.0"]
    assert "each task tested by a fit on the others" in shown and "--train-on other-groups" in shown


def test_a_held_out_board_on_which_only_a_threshold_is_learned_has_no_section_on_fits(lab, undrawn):
    lab.run("tpc", f"qa.jsonl,{write('more.jsonl', rows(range(10, 16)))}", backbone="m", train_on="others")
    assert lab.cli("leaderboard")[0] == 0
    assert "against fitted on the same task" not in page("qa+more.m.other-tasks/README.md")


def test_a_backbones_boards_on_other_tasks_are_named_by_them(lab, undrawn):
    lab.run("tpc,vanilla-rag", backbone="m")
    lab.run("tpc", write("more.jsonl", rows(range(10, 16))), backbone="m")
    lab.run("tpc", "qa.jsonl,more.jsonl", backbone="m")
    assert lab.cli("leaderboard")[0] == 0
    assert [page(f"{name}/README.md").splitlines()[1] for name in ("qa.m", "more.m", "qa+more.m")] == [
        "# m on qa",
        "# m on more",
        "# m on qa, more",
    ]


def test_check_fails_on_a_changed_missing_or_leftover_page_and_other_files_are_kept(lab, undrawn):
    lab.run("vanilla-rag", backbone="a,b")
    assert lab.cli("leaderboard", "--check")[0] == 1 and not Path("leaderboards").exists()
    lab.cli("leaderboard")
    Path("leaderboards/notes.md").write_text("mine")
    assert lab.cli("leaderboard", "--check")[0] == 0
    Path("leaderboards/qa.a/README.md").write_text(page("qa.a/README.md").replace("50.0", "99.0"))
    Path("leaderboards/qa.a/cells.svg").unlink()
    status, _, err = lab.cli("leaderboard", "--check")
    assert status == 1 and "stale: qa.a/README.md, qa.a/cells.svg.\n" in err
    lab.cli("leaderboard")
    shutil.rmtree("results/b")
    assert "qa.b/README.md" in lab.cli("leaderboard", "--check")[2]
    lab.cli("leaderboard")
    assert sorted(path.name for path in Path("leaderboards").iterdir()) == [
        "README.md",
        "notes.md",
        "qa.a",
    ]
    assert lab.cli("leaderboard", "--check")[0] == 0
    Path("README.md").write_text("mine")
    status, _, err = lab.cli("leaderboard", "--out", ".")
    assert status == 1 and "README.md would be overwritten" in err
    assert Path("README.md").read_text() == "mine" and not Path("qa.a").exists()


def test_pages_are_drawn_when_a_mode_a_cell_or_every_answer_is_missing(lab):
    write("qa.jsonl", rows([1, 2, 4, 5]))
    lab.run("knower", mode="abstain", max_risk=0.1, backbone="m")
    lab.run("knower", mode="abstain", train_on="others", task=f"qa.jsonl,{write('more.jsonl', rows([7]))}")
    lab.run("tpc", mode="answer", backbone="m")
    assert lab.cli("leaderboard")[0] == 0
    guaranteed = page("qa.m.max-risk/README.md")
    assert values(guaranteed, "knower", *ABSTAIN, *AREAS) == [0, 0, None, 66.7, 50, 50]
    assert "Answer mode" not in guaranteed and "under 10%" in guaranteed
    assert values(page("qa.m/README.md"), "tpc", *ANSWER) == [50, 100, None, None]
    assert "tpc ‡" in page("qa.m/risk-coverage.svg") and "not run" in page(
        "qa+more.smollm2-360m.other-tasks/README.md"
    )


def test_the_demo_never_enters(lab, undrawn):
    lab.run("oracle", "demo", limit=2, out="results", backbone="shown")
    assert "holds no result" in lab.cli("leaderboard")[2]
    lab.run("oracle", backbone="m")
    status, _, err = lab.cli("leaderboard")
    assert status == 0 and "left out 1 results on a demo" in err
    assert not any(b"shown" in text for text in contents("leaderboards").values())


def test_summaries_of_scored_answers_are_labelled_and_not_tested(lab, undrawn):
    answers = [
        {"id": row["id"], "pk_answer": "secret", "ck_answer": row["context"]} for row in rows(range(10))
    ]
    flags = {"backbone": "theirs", "source": "Ann's answers", "summary_only": True, "out": "results"}
    (*_, last) = score(write("answers.jsonl", answers), task="qa.jsonl", **flags)
    assert [path.suffix for path in contents("results")] == [".json"] * 3
    assert not any(b"secret" in text for text in contents("results").values())
    Path("results/data.toml").write_text(f'format = 1\n[data]\n{last["settings"]["data"]} = "Ten items."')
    assert lab.cli("leaderboard")[0] == 0
    shown = page("qa.theirs/README.md")
    assert "Scored from Ann's answers." in shown and "Ten items." in shown and "**" not in shown
    assert "so the lead cannot be tested." in shown and "- theirs on qa: Ten items." in page("README.md")
    assert cells(lab.cli("compare")[1], "closed-book", "Δ") == ["-50.0 untested"]
    Path("results/data.toml").write_text("format = 1")
    assert "cannot read results/data.toml" in lab.cli("leaderboard")[2]


def test_compare_pairs_within_each_backbone_and_corrects_across_the_table(lab):
    write("qa.jsonl", rows(range(90)))
    lab.run("knower,vanilla-rag", backbone="a")
    lab.run("knower,vanilla-rag", backbone="b", set="upto=15")
    flags = ["compare", "--metric", "acc", "--method", "knower"]
    a, _, b, _ = json.loads(lab.cli(*flags, "--json")[1])
    assert (a["difference"], b["difference"]) == pytest.approx((100 * 30 / 180, 100 * 5 / 180))
    assert (a["p_holm"], b["p_holm"]) == pytest.approx((2 * a["p"], b["p"]))
    # 30 of 90 questions gain 50 points each: the standard error is 50 * sqrt(1/3 * 2/3 / 89) = 2.5.
    assert a["interval"] == pytest.approx([16.7 - 5, 16.7 + 5], abs=0.3) and a["significant"]
    shown = lab.cli(*flags, "--baseline", "knower", "--backbone", "a", "--method", "vanilla-rag")[1]
    assert values(shown, "vanilla-rag", "a", "Δ") == [50, -16.7] and marks(shown, "vanilla-rag", "Δ") == [
        "bold"
    ]
    for flag in ("--baseline", "--metric", "--task", "--method", "--backbone"):
        status, _, err = lab.cli("compare", flag, "nothing")
        assert status == 1 and '"nothing"' in err and "Choose from" in err
    assert "no folder elsewhere" in lab.cli("compare", "--results", "elsewhere")[2]


ELSEWHERE = """
import sys, matplotlib
from harness.cli.reports import leaderboard
matplotlib.rcParams.update({"font.family": "serif", "lines.linewidth": 9, "svg.fonttype": "path"})
leaderboard(results="moved", out="again")
assert "torch" not in sys.modules
"""


def test_another_process_with_other_kernels_and_settings_writes_the_same_bytes(lab, monkeypatch):
    name = "<b>$x$|東京"
    lab.run("knower,vanilla-rag,mute", backbone=name)
    lab.run("knower", backbone=name, set="search=true", mode="answer")
    # The other process does not know these two.
    METHODS.remove("knower")
    METHODS.remove("mute")
    assert lab.cli("leaderboard")[0] == 0
    Path("moved").mkdir()
    for index, path in enumerate(sorted(Path("results").glob("*/*.json"), reverse=True)):
        for suffix in (".json", ".jsonl"):
            path.with_suffix(suffix).rename(f"moved/{index}{suffix}")
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    done = python("-c", ELSEWHERE)
    assert done.returncode == 0, done.stderr
    assert contents("again") == contents("leaderboards")
    drawn = {path.stem: ElementTree.parse(path) for path in Path("again").glob("*/*.svg")}
    assert drawn.keys() == {"risk-coverage", "cells", "cost", "tau", "ablations-knower", "layers-knower"}
    assert {"vanilla-rag", "knower"} <= {
        text.split()[0] for text in drawn["risk-coverage"].getroot().itertext() if text.strip()
    }
    assert not any(svg.findall(".//{*}image") for svg in drawn.values())


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x>",
        "a|b",
        "[a](b) ![c](d)",
        "*a* _b_ `c` ~~d~~ &amp; \\|",
        "# a #",
        "1. a",
        "a\n\n# b",
        "```",
    ],
)
def test_text_stays_text_in_markdown(text):
    blocks = [
        text,
        Heading(text),
        Bullets([text]),
        Table([text, "n"], [[text, Value("1", text)]]),
        Code([text]),
    ]
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(render_markdown(Page("", text, blocks)))
    runs = [child for token in tokens for child in token.children or ()]
    flat = text.replace("\n", " ")
    assert {run.type for run in runs} == {"text"}
    assert [run.content for run in runs] == [flat] * 5 + ["n", flat, f"1 {flat}"]
    assert tokens[-1].content == f"{flat}\n"


@pytest.mark.parametrize("text", ["a]b", "[a", "[a](b)", "a\\]"])
def test_a_links_text_stays_inside_it(text):
    table = Table(["Board"], [[[Link(text, "there.md")]]])
    tokens = MarkdownIt().enable("table").parse(render_markdown(Page("", "", [table])))
    opening, inside, _ = [token.children for token in tokens if token.children][-1]
    assert (opening.attrs, inside.content) == ({"href": "there.md"}, text)
