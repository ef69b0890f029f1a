"""`label`, and `fit --labels` on the sheet that it wrote."""

import re
from pathlib import Path

import openpyxl
import pytest

from harness import HarnessError, Method, Prediction, fit, load, register_method
from harness.deployment import saved
from harness.plugins.method import METHODS
from tests.labelling import fill_in, make_traffic, read_rank, read_sheet, save_sheet
from tests.world import write

TRAFFIC = make_traffic(600)


def label(world, *flags, method="ranked"):
    status, _, err = world.cli("label", "log.jsonl", "--method", method, "--count", "100", *flags)
    assert status == 0, err
    return err


def certify(method="ranked", sheet="to-label.csv", **flags):
    fit(method, "log.jsonl", "gate", **{"labels": sheet, "max_risk": 0.1, "replace": True} | flags)
    return saved.read(Path("gate"))[0]


@pytest.fixture
def sheet(world, ranked):
    write("log.jsonl", TRAFFIC)
    label(world)
    return fill_in()


def test_the_sheet_has_the_surer_half_of_a_sample_and_only_that_sample_is_judged(ranked, sheet):
    sampled = [read_rank(row["response"]) for row in TRAFFIC if row["question"] in ranked["judged"]]
    listed = [read_rank(row["response"]) for row in sheet]
    assert len(sampled) == 200 and sorted(listed) == sorted(sampled)[100:]
    assert listed not in (sorted(listed), sorted(listed, reverse=True))


def test_the_gate_shows_only_what_could_be_drawn_and_knows_the_whole_traffic(ranked, sheet):
    manifest = certify()
    assert not ranked["learned"] and manifest.guaranteed
    assert manifest.tau >= min(read_rank(row["response"]) for row in sheet) / 1000
    # Ranks are uniform, so a threshold of t shows 1 - t of the traffic.
    assert manifest.report["coverage"] == pytest.approx(1 - manifest.tau, abs=0.07)
    quantiles = manifest.report["confidence_quantiles"]
    assert quantiles == pytest.approx([percent / 100 for percent in range(101)], abs=0.1)


@pytest.mark.parametrize("risk", [0.1, None])
def test_another_gate_cannot_show_the_rows_that_were_never_labelled(world, ranked, sheet, risk):
    @register_method("careless")
    class Careless(Method):
        judges_responses, uses_backbone = True, False

        def predict(self, lm, queries, abstain):
            return [Prediction(query.response, 0.9) for query in queries]

    flags = ["--max-risk", str(risk)] if risk else []
    status, _, err = world.cli("fit", "careless", "log.jsonl", "gate", "--labels", "to-label.csv", *flags)
    assert status == 1 and "have no label, and count as wrong" in err and not Path("gate").exists()


def test_a_gate_that_must_learn_is_drawn_for_from_all_rows_and_is_not_checked_on_what_it_learned(
    world, ranked
):
    register_method("learner")(type("Learner", (METHODS.get("ranked"),), {"pretrained": False}))
    write("log.jsonl", TRAFFIC)
    label(world, method="learner")
    assert not ranked["judged"]
    questions = sorted(row["question"] for row in fill_in())
    certify("learner", max_risk=0.5)
    assert (len(ranked["learned"]), sorted(ranked["learned"] + ranked["judged"])) == (30, questions)


def test_label_says_when_the_log_is_too_short_for_more_labels_to_help(world, ranked):
    write("log.jsonl", TRAFFIC[:200])
    assert "let the log grow" not in label(world)
    write("log.jsonl", TRAFFIC[:150])
    assert "let the log grow to 200 rows" in label(world, "--out", "more.csv")


def test_rows_that_tie_are_not_cut_in_two(world, ranked):
    write(
        "log.jsonl",
        [row | {"response": f"Rank {900 if i % 5 else 100} is good"} for i, row in enumerate(TRAFFIC)],
    )
    label(world)
    assert len(fill_in()) == 100
    manifest = certify()
    assert (manifest.tau, manifest.report["guarantee"]["errors"]) == (0.9, 0)


def test_a_question_that_is_often_asked_is_labelled_once_and_counts_each_time(world, ranked):
    popular = {"question": "Refunds?", "context": ["None."], "response": "Rank 999 is bad"}
    write("log.jsonl", [row if i % 4 else row | popular for i, row in enumerate(TRAFFIC)])
    label(world)
    assert [row["question"] for row in fill_in()].count("Refunds?") == 1
    with pytest.raises(HarnessError, match="10% cannot be promised"):
        certify()


def test_refusals_are_not_listed_and_count_as_not_shown(world, ranked):
    write(
        "log.jsonl", [row | {"response": "I don't know."} if i % 2 else row for i, row in enumerate(TRAFFIC)]
    )
    label(world)
    assert [row["response"][:4] for row in fill_in()] == ["Rank"] * 100
    report = certify().report
    assert report["coverage"] == pytest.approx(0.25, abs=0.05) and report["confidence_quantiles"][40] == 0


def test_the_result_is_the_same_however_the_sheet_is_saved_and_the_log_has_grown(sheet):
    expected = certify().report["guarantee"]
    write("log.jsonl", TRAFFIC + make_traffic(200, seed=1))
    german = [
        {"Notiz": "é"} | row | {"correct": {"yes": "WAHR", "no": "FALSCH"}[row["correct"]], "id": "1E+05"}
        for row in sorted(sheet, key=lambda row: row["response"])
    ]
    book = openpyxl.Workbook()
    book.active.append(["Key", "Correct", "Draw"])
    for row in sheet + sheet[:3]:
        book.active.append([row["key"], row["correct"] == "yes", row["draw"]])
    book.active.append(["Total", 98])
    book.save("sheet.xlsx")
    for name in (save_sheet(german, "german.csv", "cp1252", delimiter=";"), "sheet.xlsx"):
        assert certify(sheet=name).report["guarantee"] == expected


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (
            lambda rows: [r | {"correct": ""} if i in (4, 16) else r for i, r in enumerate(rows)],
            "in row5, row17",
        ),
        (lambda rows: rows[:2] + rows[3:-1], "lacks row3, row100 of the 100"),
        (lambda rows: [rows[0] | {"correct": "maybe"}, *rows[1:]], 'row1 has "maybe"'),
        (lambda rows: [*rows, rows[1] | {"correct": "no"}, rows[1] | {"correct": "yes"}], "row2 twice"),
        (lambda rows: [rows[0] | {"key": "row1-" + "0" * 16}, *rows[1:]], "key of row1 was changed"),
        (lambda rows: [rows[0] | {"draw": "x"}, *rows[1:]], 'line 2: the column "draw"'),
        (lambda rows: [{"key": r["key"], "correct": "yes"} for r in rows], 'column "draw"'),
    ],
)
def test_a_sheet_with_a_fault_is_refused_and_the_row_is_named(sheet, spoil, cause):
    with pytest.raises(HarnessError, match=cause):
        certify(sheet=save_sheet(spoil(sheet)))


def test_a_sheet_is_refused_with_another_log_and_as_a_log(sheet):
    with pytest.raises(HarnessError, match="a sheet that `label` wrote"):
        fit("ranked", "to-label.csv", "gate", max_risk=0.1)
    write("log.jsonl", TRAFFIC[1:])
    with pytest.raises(HarnessError, match="another log"):
        certify()


def test_two_draws_are_refused_together_until_label_makes_them_one(world, sheet):
    label(world, "--seed", "1", "--out", "second.csv")
    merged = sheet + fill_in("second.csv")
    with pytest.raises(HarnessError, match="mixes the rows of 2 draws"):
        certify(sheet=save_sheet(merged, "merged.csv"))
    err = label(world, "--labels", "merged.csv", "--share", "1", "--out", "one.csv")
    known = {row["question"]: row["correct"] for row in merged}
    rows = read_sheet("one.csv")
    assert [row["correct"] for row in rows] == [known.get(row["question"], "") for row in rows]
    assert f"rows to label: {sum(row['question'] not in known for row in rows)}." in err


def test_a_sheet_is_never_overwritten(world, sheet):
    status, _, err = world.cli("label", "log.jsonl", "--method", "ranked")
    assert status == 1 and "may hold labels" in err and read_sheet() == sheet


def test_text_in_a_sheet_stays_text(world, ranked):
    texts = ["=1+1", "@SUM(A1)", "-2", "007", "1/2", "March 5", "a;=1+1", "Bell\a 😀", "😀" * 20_000]
    write("log.jsonl", [{"question": text, "context": text, "response": "Rank 1"} for text in texts])
    assert "too long for a cell" in label(world) + label(world, "--out", "sheet.xlsx")
    long = "😀" * 16_000 + " [cut short]"
    marked = ["'=1+1", "'@SUM(A1)", "'-2", "'007", "'1/2", "'March 5", "a;'=1+1", "Bell  😀", f"'{long}"]
    assert {row["question"] for row in read_sheet()} == set(marked)
    cells = openpyxl.load_workbook("sheet.xlsx").active["B"][1:]
    assert {(c.value, c.data_type) for c in cells} == {(t, "s") for t in (*texts[:7], "Bell  😀", long)}


def test_the_table_gives_each_risks_share_and_what_more_labels_would_buy(world, sheet):
    command = "fit", "ranked", "log.jsonl", "gate", "--labels", "to-label.csv", "--max-risk"
    status, _, err = world.cli(*command, "0.01")
    table = {risk: rest for risk, *rest in re.findall(r"^ +(\d+)% +(\w+)%? +(.*)", err, re.MULTILINE)}
    assert status == 1 and not Path("gate").exists() and list(table) == ["1", "5", "10", "15", "20", "25"]
    assert table["1"][0] == "none" and "raise the --share" in table["25"][1]
    assert world.cli(*command, "0.15")[0] == 0
    with load("gate") as gate:
        assert f"{100 * gate.coverage:.0f}" == table["15"][0]


def test_a_records_confidences_are_used_only_for_the_gate_that_gave_them(world, ranked):
    fit("ranked", write("log.jsonl", TRAFFIC[:5]), "first")
    with load("first") as gate:
        identity = gate.identity
    decisions = [
        {"record": 1, "time": "2026-01-01T00:00:00Z", **row, "shown": True}
        | {"gate": identity if i % 10 else "other", "gate_confidence": read_rank(row["response"]) / 1000}
        for i, row in enumerate(TRAFFIC)
    ]
    write("log.jsonl", decisions)
    ranked["judged"].clear()
    label(world)
    fill_in()
    promise = certify().report["guarantee"]
    assert len({question for question in ranked["judged"] if question[-2] != "0"}) == 5  # to check the record
    write("log.jsonl", [row | {"gate_confidence": 1.0} for row in decisions])
    assert certify().report["guarantee"] == promise
