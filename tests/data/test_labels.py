"""Logs with no labels or only some, and the record of the service."""

import gzip
import json
from pathlib import Path

import pytest

from harness import HarnessError, fit, load_task
from tests.labelling import make_traffic
from tests.world import write


def decision(id, **fields):
    asked = {"question": "Q?", "context": ["C"], "response": "Rank 700"}
    return {"record": 1, "id": id, "time": "t", **asked, "gate": "g", "gate_confidence": 0.7} | fields


def thumb(id, feedback):
    return {"record": 1, "id": id, "time": "t", "feedback": feedback}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_record_gives_each_decision_as_it_was_with_its_last_thumb(world, caplog, pack):
    printed = decision("b", response='{"content": "x"} ', context=[], confidence=3)
    entries = [decision("a"), thumb("a", True), printed, thumb("a", False), thumb("lost", True)]
    whole = [json.dumps(entry).encode() for entry in entries]
    Path("traffic").write_bytes(
        pack(b"\n".join([b'{"rec', *whole[:2], b'{"record": 1, "\xc3\0', *whole[2:], b"{"]))
    )
    rows = load_task(Path("traffic"), responses=True)
    assert [(row.id, row.response, row.confidence, row.correct, row.label) for row in rows] == [
        ("a", "Rank 700", None, False, "volunteered"),
        ("b", '{"content": "x"} ', 3, None, None),
    ]
    assert (
        "incomplete lines left out: 3 (line 1, 4, 8)" in caplog.text and "not in the file: 1" in caplog.text
    )


def test_a_newer_record_is_refused_and_a_log_that_numbers_its_records_is_not(world):
    with pytest.raises(HarnessError, match="format 2, from a newer release"):
        load_task(write("new.jsonl", [decision("a", record=2)]), responses=True)
    own = {
        "record": 2,
        "id": "a",
        "time": "t",
        "question": "Q?",
        "context": "C",
        "response": "R",
        "feedback": 1,
    }
    assert load_task(write("own.jsonl", [own]), responses=True)[0].correct


def test_a_row_is_labelled_by_its_verdict_or_by_gold_which_may_be_none(world):
    cells = [{"correct": False}, {"gold": "a"}, {"gold": []}, {"gold": "", "correct": None}, {}]
    log = write("log.jsonl", [row | more for row, more in zip(make_traffic(5), cells, strict=True)])
    assert [row.label for row in load_task(log, responses=True)] == [*["reviewed"] * 3, None, None]
    assert "Rows with no label: 2." in world.cli("check", log)[1]


@pytest.mark.parametrize(("name", "columns"), [("thumbs", None), ("vote", "correct=vote")])
def test_a_thumb_is_found_however_late_the_first_one_comes(world, name, columns):
    *bare, last = make_traffic(50)
    assert load_task(write("log.jsonl", [*bare, last | {name: "up"}]), columns=columns, responses=True)[
        -1
    ].correct


@pytest.mark.parametrize("kind", ["log", "record"])
@pytest.mark.parametrize("rated", [0, 6])
def test_a_log_with_no_labels_or_some_loads_everywhere(world, ranked, kind, rated):
    rows = make_traffic(20)
    if kind == "log":
        log = write(
            "log.jsonl", [row | ({"thumbs": "up"} if i < rated else {}) for i, row in enumerate(rows)]
        )
    else:
        log = write(
            "log.jsonl", [*(decision(**row) for row in rows), *(thumb(r["id"], True) for r in rows[:rated])]
        )
    assert f"volunteered: {rated}. Rows with no label: {20 - rated}." in world.cli("check", log)[1]
    fit("ranked", log, "gate")
    assert len(world.cli("ask", "gate", "--file", log)[1].splitlines()) == 20
    assert "rows to label: 20." in world.cli("label", log, "--method", "ranked")[2]
    status, out, err = world.cli("run", "ranked", log, "--json")
    if rated:
        assert json.loads(out)[-1]["n"] == 6 and "left out 14 rows with no label" in err
    else:
        assert status == 1 and "Run `label log.jsonl" in err
