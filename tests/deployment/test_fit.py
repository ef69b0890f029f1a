"""What `fit` promises, says and saves, for each kind of labels that a log can have."""

import os
import re
from pathlib import Path
from threading import Thread

import numpy as np
import pytest

from harness import HarnessError, fit, load, register_method
from harness.deployment import saved
from harness.plugins.method import METHODS
from tests.deployment.test_fitted import DESCRIPTION
from tests.labelling import make_traffic, read_rank
from tests.world import write

TRAFFIC = make_traffic(300)


def labelled(column="correct", rows=TRAFFIC, is_rated=lambda row: True):
    return write("log.jsonl", [r | {column: "good" in r["response"] if is_rated(r) else None} for r in rows])


def is_sure(row):
    return read_rank(row["response"]) >= 500


@pytest.fixture
def learner(ranked):
    register_method("learner")(type("Learner", (METHODS.get("ranked"),), {"pretrained": False}))


@pytest.mark.parametrize(
    ("column", "is_rated", "flags"),
    [
        ("thumbs", lambda row: True, []),
        ("User Feedback", is_sure, []),
        ("vote", lambda row: True, ["--columns", "correct=vote"]),
        ("correct", is_sure, ["--skip-invalid"]),
        ("other", is_sure, []),
    ],
)
def test_only_a_random_sample_certifies_a_risk(world, ranked, column, is_rated, flags):
    log = labelled(column, is_rated=is_rated)
    for command in (["fit", "ranked", log, "gate"], ["run", "ranked", log]):
        status, _, err = world.cli(*command, "--max-risk", "0.1", *flags)
        assert status == 1 and "Run `label log.jsonl" in err
    assert not Path("gate").exists() and not ranked["judged"]


@pytest.mark.parametrize("words", [("👎🏽", "👍"), ("down", "UP"), ("dislike", "thumbs_up")])
def test_thumbs_certify_nothing_whatever_their_column_is_called(ranked, words):
    log = write("log.jsonl", [row | {"reaction": words["good" in row["response"]]} for row in TRAFFIC])
    with pytest.raises(HarnessError, match="users volunteered"):
        fit("ranked", log, "gate", max_risk=0.1, columns="correct=reaction")


@pytest.mark.parametrize("seed", range(4))
def test_a_frequent_wrong_answer_cannot_hide_among_the_rows_that_a_gate_learns_from(ranked, seed):
    frequent = {"question": "What does it cost?", "context": ["Five."], "response": "Rank 999 is bad"}
    log = labelled(rows=TRAFFIC + [frequent | {"id": f"again{i}"} for i in range(200)])
    # At every threshold, more than 45% of the answers shown are wrong.
    with pytest.raises(HarnessError, match="cannot be promised"):
        fit("ranked", log, "gate", max_risk=0.3, calibration_share=0.4, seed=seed)


def test_rows_with_an_unclear_verdict_cannot_be_skipped_for_a_promise(ranked):
    log = write("log.jsonl", [row | {"correct": "good" in row["response"] or "unsure"} for row in TRAFFIC])
    with pytest.raises(HarnessError, match='holds "unsure"'):
        fit("ranked", log, "gate", max_risk=0.1, skip_invalid=True)


def test_gold_on_every_row_certifies_whatever_the_thumbs_say(ranked):
    fit(
        "ranked",
        write("log.jsonl", [r | {"gold": "good", "thumbs": "up"} for r in TRAFFIC]),
        "gate",
        max_risk=0.1,
    )
    assert 0.4 < saved.read(Path("gate"))[0].tau < 0.6


def test_thumbs_train_a_gate_whose_coverage_is_that_of_all_rows(world, ranked, learner):
    log = labelled("thumbs", is_rated=is_sure)
    status, _, err = world.cli("fit", "learner", log, "gate", "--set", "tau=0.5")
    assert status == 0 and "wrong, of those shown: unknown" in err and "run label" in err
    assert ranked["learned"] and not set(ranked["learned"]) & set(ranked["judged"])
    with load("gate") as gate:  # It shows every row that has a thumb.
        assert gate.coverage == pytest.approx(0.5, abs=0.1) and not gate.guaranteed


def test_with_no_labels_only_a_pretrained_gate_is_fitted(ranked, learner):
    log = write("log.jsonl", TRAFFIC)
    with pytest.raises(HarnessError, match=r"learner needs labels.*\nRun `label"):
        fit("learner", log, "gate")
    fit("ranked", log, "gate")
    report = saved.read(Path("gate"))[0].report
    assert (report["coverage"], report["confidence_count"]) == (sum(map(is_sure, TRAFFIC)) / 300, 300)


@pytest.mark.parametrize("flags", [[], ["--set", "tau=0.5"]])
def test_without_a_risk_it_gives_the_share_shown_and_wrong_with_intervals(world, learner, flags):
    err = world.cli("fit", "learner", labelled(), "gate", *flags)[2]
    shown, wrong = ([*map(int, found)] for found in re.findall(r"(\d+)% \(95% interval: (\d+) to (\d+)", err))
    assert shown[1] < 50 < shown[2] < shown[1] + 14 and wrong[1] <= 2 < wrong[2] < 10
    assert "No risk is promised" in err and "What --max-risk can promise" in err


def test_the_table_says_how_many_more_labels_would_help(world, ranked):
    rows = [
        row | {"response": f"Rank {900 - 800 * (i % 2)} is {('good', 'bad')[i % 2]}"}
        for i, row in enumerate(TRAFFIC)
    ]
    err = world.cli("fit", "ranked", labelled(rows=rows[:60]), "gate")[2]
    # Half are right, and a promise of 5% starts at 90 answers. Twice 60 rows hold 60, and four times 120.
    assert re.search(r" 5% +none +with 180 more, about [45]\d% would", err)
    assert re.search(r" 25% +50% +would hardly help", err)


@pytest.mark.parametrize(
    ("method", "risk", "share"), [("ranked", 0.3, 1), ("learner", 0.3, 0.7), ("ranked", 0.8, 125 / 300)]
)
def test_the_calibration_share_is_chosen_by_what_the_gate_and_the_risk_need(
    ranked, learner, method, risk, share
):
    fit(method, labelled(), "gate", max_risk=risk)
    assert len(ranked["judged"]) == 300 - len(ranked["learned"]) == pytest.approx(300 * share, abs=25)


def test_a_fit_that_fails_replaces_nothing(ranked):
    fit("ranked", labelled(), "gate", set="tau=0.1")
    with pytest.raises(HarnessError, match="cannot be promised"):
        fit("ranked", "log.jsonl", "gate", max_risk=0.001, replace=True)
    assert saved.read(Path("gate"))[0].tau == 0.1


def save_version(folder, version):
    manifest = DESCRIPTION.model_copy(update={"tau": version})
    saved.write(folder, manifest, {"weights": np.array(version)}, replace=True)


def read_version(folder):
    manifest, learned = saved.read(folder)
    assert manifest.tau == learned["weights"]
    return manifest.tau


def test_a_reader_finds_a_whole_method_while_it_is_replaced(tmp_path):
    save_version(tmp_path, 0)
    (writer := Thread(target=lambda: [save_version(tmp_path, version) for version in range(1, 20)])).start()
    while writer.is_alive():
        read_version(tmp_path)
    assert read_version(tmp_path) == 19


@pytest.mark.parametrize(("renames", "version"), [(0, 0), (1, 0), (2, 1)])
def test_a_kill_at_any_step_leaves_the_old_method_or_the_new(tmp_path, monkeypatch, renames, version):
    save_version(tmp_path, 0)
    left, rename = iter(range(renames)), os.replace

    def die_later(*paths):
        if next(left, None) is None:
            raise KeyboardInterrupt
        rename(*paths)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", die_later)
        save_version(tmp_path, 1)
    assert read_version(tmp_path) == version
    save_version(tmp_path, 2)
    assert {path.name for path in tmp_path.iterdir()} == {"method.json", "arrays.safetensors"}
