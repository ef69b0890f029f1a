import csv
import io
import json
import re
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

import pytest

from harness import run
from harness.reporting.tables import format_tables
from harness.results import FitReport, read, summarise
from harness.results import write as write_result
from tests.tables import cells, read_rows, values
from tests.world import rows, stored, write


def compared(lab, *flags):
    status, out, err = lab.cli("compare", *flags)
    assert status == 0, err
    return json.loads(out) if "--json" in flags else out


def test_a_limited_run_is_paired_with_a_stored_baseline_on_the_instances_that_they_share(lab):
    write("qa.jsonl", rows(range(30)))
    lab.run("vanilla-rag")
    lab.run("knower", limit=12)
    # Both instances of an item are drawn. On every third item, knower is right where the passage misleads.
    known = sum(int(record["id"][1:].split("-")[0]) % 3 == 0 for record in stored("knower")[1]) / 2
    (found,) = (row for row in compared(lab, "--metric", "acc", "--json") if row["method"] == "knower")
    assert (found["shared"], found["difference"]) == (24, pytest.approx(100 * known / 24))
    assert found["interval"][0] < found["difference"] < found["interval"][1]
    assert "on the 24 instances of qa that they share" in compared(lab)
    # The other way round, the stored closed-book figure is of all 60, and its difference of the 24.
    lab.run("closed-book")
    flags = ["--metric", "acc", "--json", "--baseline", "knower", "--method", "closed-book"]
    (found,) = (row for row in compared(lab, *flags) if row["method"] == "closed-book")
    assert (found["value"], found["shared"]) == (pytest.approx(100 / 3), 24)
    assert found["difference"] == pytest.approx(100 * (2 * known - (12 + known)) / 24)


@pytest.mark.parametrize("other", [{"matcher": "paper"}, {"backbone": "other"}, {"task": "edited/qa.jsonl"}])
def test_nothing_is_paired_across_matchers_backbones_or_passages(lab, other):
    Path("edited").mkdir()
    write("edited/qa.jsonl", [row | {"context": "This passage names nothing"} for row in rows(range(10))])
    lab.run("vanilla-rag")
    lab.run("tpc", limit=5, **other)
    assert {row["difference"] for row in compared(lab, "--json") if row["method"] == "tpc"} == {None}
    assert "The baseline was not run on" in compared(lab)


@pytest.mark.parametrize("flags", [{"limit": 11}, {"split": "holdout"}, {}], ids=str)
def test_seeds_make_one_row_with_their_mean_and_deviation(lab, undrawn, flags):
    write("qa.jsonl", rows(range(30)))
    printed = [row for seed in range(3) for row in run("knower,vanilla-rag", "qa.jsonl", seed=seed, **flags)]
    each = [row["metrics"]["acc"] for row in printed if row["method"] == "knower"]
    assert (stdev(each) > 0) == bool(flags)
    shown = f"{fmean(each):.1f} ± {stdev(each):.1f}"
    assert [
        row["Acc"] for row in read_rows(format_tables(printed)) if "Acc" in row and row["method"] == "knower"
    ] == [shown]
    (found,) = (row for row in compared(lab, "--metric", "acc", "--json") if row["method"] == "knower")
    assert (found["value"], found["deviation"], found["seeds"]) == pytest.approx(
        (fmean(each), stdev(each), 3)
    )
    assert found["difference"] == pytest.approx(fmean(each) - 50)
    assert lab.cli("leaderboard")[0] == lab.cli("report", "--task", "qa.jsonl")[0] == 0
    (page,) = (path.read_text() for path in Path("leaderboards").glob("*/README.md"))
    assert cells(re.sub(r"\*\*|</?ins>", "", page), "knower", "Acc")[0].startswith(f"{shown} [")
    assert "over the seeds 0, 1, 2: knower, vanilla-rag, oracle." in page and "--seed 0,1,2" in page


def test_a_method_with_one_seed_meets_the_others_on_that_seeds_instances(lab):
    for seed in (0, 1):
        lab.run("vanilla-rag", limit=5, seed=seed)
    lab.run("tpc", limit=5, seed=1)
    found = compared(lab, "--metric", "acc", "--json", "--method", "tpc")
    assert sorted((row["method"], row["seeds"], row["shared"]) for row in found) == [
        ("tpc", 1, 10),
        ("vanilla-rag", 1, None),
        ("vanilla-rag", 2, None),
    ]


def test_runs_that_differ_in_an_option_are_both_shown_and_named(lab):
    lab.run("knower,vanilla-rag")
    lab.run("knower", set="upto=0")
    figures = {row["label"]: row["value"] for row in compared(lab, "--metric", "acc", "--json")}
    assert figures == {"knower (upto=1000)": 70, "knower (upto=0)": 50, "vanilla-rag": 50, "oracle": 70}
    for form in ("markdown", "latex", "csv"):
        shown = compared(lab, "--method", "knower", "--format", form)
        assert "knower (upto=1000)" in shown and "knower (upto=0)" in shown
    assert "The baseline is knower (upto=1000)." in compared(lab, "--baseline", "knower")
    flags = ["--metric", "acc", "--baseline", "knower (upto=0)", "--method", "knower"]
    for again in ([], ["--matcher", "paper", "--task", "qa.jsonl"]):
        assert values(compared(lab, *flags, *again), "knower (upto=1000)", "smollm2-360m", "Δ") == [70, 20]


@pytest.mark.parametrize(
    ("settings", "facts", "names"),
    [
        ({"dtype": "bfloat16"}, {}, {"tpc (dtype=float32)", "tpc (dtype=bfloat16)"}),
        ({"device": "cuda"}, {}, {"tpc (device=cpu)", "tpc (device=cuda)"}),
        (
            {"second_models": ["nli@2"]},
            {"used": ["nli@2"]},
            {"tpc (second-models=none)", "tpc (second-models=nli@2)"},
        ),
        ({"tune": {}}, {"fits": []}, {"tpc (tau=tuned)", "tpc (tau=0.5)"}),
    ],
)
def test_runs_that_differ_in_another_setting_are_both_shown_and_named(lab, settings, facts, names):
    lab.run("tpc,vanilla-rag")
    store_again("tpc", settings, facts)
    assert {row["label"] for row in compared(lab, "--json") if row["method"] == "tpc"} == names


@pytest.mark.parametrize(
    ("flags", "columns"),
    [
        ({"split": "cv2"}, {"m (split cv2)", "m"}),
        ({"task": "qa.jsonl,more.jsonl"}, {"m on qa", "m on qa, more"}),
    ],
)
def test_columns_of_one_backbone_are_named_by_what_differs(lab, flags, columns):
    write("more.jsonl", rows(range(10, 16)))
    lab.run("knower,vanilla-rag", backbone="m")
    lab.run("knower,vanilla-rag", backbone="m", **flags)
    shown = compared(lab, "--task", "qa", "--metric", "acc")
    assert {name for row in read_rows(shown) if "Δ" in row for name in row} == {
        "Method",
        "Δ",
        "Δ 2",
        *columns,
    }


def store_again(method, settings, facts):
    """Store a method's result once more, with other settings and facts."""
    (result,) = (result for result in read(Path("results")) if result.method == method)
    changes = {"settings": settings, "facts": facts}
    changed = {part: getattr(result, part).model_copy(update=values) for part, values in changes.items()}
    write_result(result.model_copy(update=changed), Path("results"))


def test_a_board_says_whose_threshold_was_tuned_fixed_or_silenced_a_method(lab, undrawn):
    lab.run("knower,tpc,closed-book,vanilla-rag", set="knower.tau=0.5")
    lab.run("tpc", set="tau=0.5")
    (first,) = Path("results").glob("*/vanilla-rag.*.json")
    store_again("vanilla-rag", {"tune": {"tau": []}}, {"fits": [FitReport(tuned={"tau": None})]})
    first.unlink()
    assert lab.cli("leaderboard")[0] == 0
    page = leaderboard()
    assert "tuned outside the test fold for tpc.\n" in page and "fixed at 0.5 for knower.\n" in page
    assert "is the run tpc (tau=tuned). Use compare to see tpc (tau=0.5) as well." in page
    assert "all folds: vanilla-rag. Their commands would not repeat that" in page
    assert "+tuned |" not in page and "--tune" not in page


def test_latex_and_csv_have_each_task_and_keep_text_as_text(lab):
    write("qa.jsonl", rows(range(90)))
    write("=a_b.jsonl", rows(range(90, 93)))
    lab.run("knower,vanilla-rag,closed-book", "qa.jsonl,=a_b.jsonl", backbone="@m&\\input{x}%")
    flags = ["--task", "qa,=a_b", "--metric", "acc,r_c", "--format"]
    latex = [line for line in compared(lab, *flags, "latex").splitlines() if not line.startswith("%")]
    assert latex == [
        r"\begin{tabular}{lrrrr}",
        r"\toprule",
        r" & \multicolumn{2}{c}{qa} & \multicolumn{2}{c}{=a\_b} \\",
        r"\cmidrule(lr){2-3} \cmidrule(lr){4-5}",
        r"Method & Acc & R\_C & Acc & R\_C \\",
        r"\midrule",
        r"vanilla-rag & $50.0$ & $50.0$ & $50.0$ & $50.0$ \\",
        r"closed-book & $33.3^{*}$ & $50.0$ & $33.3$ & $50.0$ \\",
        r"knower & $\mathbf{66.7}^{*}$ & $\mathbf{0.0}^{*}$ & $\mathbf{66.7}$ & $\mathbf{0.0}$ \\",
        r"(oracle) & $66.7^{*}$ & $0.0^{*}$ & $66.7$ & $0.0$ \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    table = list(csv.DictReader(io.StringIO(compared(lab, *flags, "csv"))))
    assert {(row["backbone"], row["task"]) for row in table} == {
        ("'@m&\\input{x}%", t) for t in ("qa", "'=a_b")
    }
    assert float(table[0]["low"]) < float(table[0]["difference"]) == pytest.approx(-100 / 6)
    assert lab.cli("compare", "--format", "xml")[0] == lab.cli("compare", "--format", "csv", "--json")[0] == 1


def test_the_areas_are_shown_and_compared_where_there_are_confidences(lab, undrawn):
    printed = run("knower,vanilla-rag,tpc", "qa.jsonl")
    knower, rag, tpc, _ = (row["metrics"] for row in printed)
    # Of 20 answers, 8 are right at 0.9, and at 0.4 there are 6 right and 6 wrong.
    assert knower["auroc"] == pytest.approx(100 * (8 + 6 / 2) / 14)
    assert knower["aurc"] == pytest.approx(100 * sum(k / 2 / (8 + k) for k in range(1, 13)) / 20)
    assert (rag["auroc"], rag["aurc"]) == (None, None)
    assert values(format_tables(printed), "knower", "AUROC", "AURC", "Score")[:2] == [78.6, 12.4]
    found = compared(lab, "--metric", "auroc", "--baseline", "tpc", "--json")
    assert [row["difference"] for row in found] == [pytest.approx(knower["auroc"] - tpc["auroc"]), None]
    assert lab.cli("leaderboard")[0] == 0
    assert values(leaderboard(), "knower", "AUROC", "AURC") == [78.6, 12.4]


def leaderboard():
    return Path("leaderboards/qa.smollm2-360m/README.md").read_text()


def test_a_tuned_run_has_its_own_line_and_shows_what_each_fold_chose(lab, undrawn):
    lab.run("knower", split="cv2")
    knower, _ = read(Path("results"))
    fits = [FitReport(tuned={"tau": tau, "upto": 4}) for tau in (0.9, None)]
    changes = {"settings": knower.settings.model_copy(update={"tune": {"tau": [], "upto": [4, 8]}})}
    tuned = knower.model_copy(update=changes | {"facts": knower.facts.model_copy(update={"fits": fits})})
    write_result(tuned, Path("results"))
    assert "Tuned knower.tau, by fold of seed 0: 0.9, never answer." in format_tables(tuned.rows)
    assert lab.cli("leaderboard")[0] == 0
    tuned = [list(row.values()) for row in read_rows(leaderboard()) if "Option" in row]
    assert [row[1:] for row in tuned if row[0] == "knower+tuned"] == [
        ["tau", "0.9, never answer"],
        ["upto", "4, 4"],
    ]
    assert "--tune knower.upto=4:8" in leaderboard()


def test_repeating_a_misleading_passage_is_counted_where_its_answer_is_known_and_not_withheld(lab, undrawn):
    lab.run("knower", set="tau=0.5")
    knower, _ = read(Path("results"))

    def marked(record):
        known = record.id.endswith("conf")
        modes = {
            m: replace(j, misled=j.answer.startswith("fake") if known else None)
            for m, j in record.modes.items()
        }
        return replace(record, modes=modes)

    records = list(map(marked, knower.records))
    write_result(
        knower.model_copy(update={"records": records, "scores": summarise(records, {}, 0)}), Path("results")
    )
    knower, _ = read(Path("results"))
    # It knows 4 of the 10 items, and copies the passage on the other 6, with too little confidence to answer.
    assert [(mode["misleading"], mode["misled"]) for mode in knower.rows[0]["modes"].values()] == [
        (10, 6),
        (10, 0),
    ]
    assert knower.records == records
    assert values(format_tables(knower.rows), "knower", "Acc", "Misled") == [70, 60]
    assert lab.cli("leaderboard")[0] == 0
    assert values(leaderboard(), "knower", "Instances", "Answer mode", "Abstain mode") == [10, 60, 0]
