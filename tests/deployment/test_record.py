"""The record of decisions and thumbs."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest

from harness import load
from tests.deployed import asked
from tests.serving import served

FILE = Path("logs/traffic.jsonl")


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv("HARNESS_API_KEY", raising=False)


def thumb(caller, id, feedback=True):
    return caller.send("POST", "/v1/feedback", json={"id": id, "feedback": feedback})


@contextmanager
def full_disk(size):
    """No file grows past this size. Python ignores the limit's signal, so a write stops part of the way."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_nothing_is_recorded_unasked(batches):
    before = set(Path().rglob("*"))
    with served("quoted") as caller:
        refused = thumb(caller, caller.ask(*asked(1), response="gold1").json()["id"])
    assert refused.status_code == 404 and "--record" in refused.text and set(Path().rglob("*")) == before


def test_decisions_and_thumbs_are_appended_across_a_kill_that_tore_a_line(batches):
    began = datetime.now(UTC).replace(microsecond=0)
    with served("quoted", "--record", FILE) as caller:
        first = caller.ask(
            "Wer\nist \u00c9mile?", ["Ein Junge.", "Zwei."], response="Junge", confidence=7
        ).json()
    with FILE.open("a") as file:
        file.write('{"record": 1, "id": "torn", "question": "' + "long " * 500_000)
    with served("quoted", "--record", FILE) as caller:
        second = caller.ask(*asked(1), response="I don't know.").json()
        assert thumb(caller, first["id"], False).ok
        assert [thumb(caller, id).status_code for id in ("unknown", first["id"][:-1], "")] == [404] * 3
        assert thumb(caller, first["id"], "yes").status_code == 422
    one, _, *others = FILE.read_text().splitlines()
    rows = list(map(json.loads, [one, *others]))
    assert all(began <= datetime.fromisoformat(row.pop("time")) <= datetime.now(UTC) for row in rows)
    with load("quoted") as gate:
        assert [row.pop("gate") for row in rows[:2]] == [gate.identity] * 2
    assert rows == [
        {
            "record": 1,
            "id": first["id"],
            "question": "Wer\nist \u00c9mile?",
            "context": ["Ein Junge.", "Zwei."],
        }
        | {"response": "Junge", "confidence": 7, "gate_confidence": 0.9, "shown": True},
        {"record": 1, "id": second["id"], "question": asked(1)[0], "context": [asked(1)[1]]}
        | {"response": "I don't know.", "gate_confidence": None, "shown": False},
        {"record": 1, "id": first["id"], "feedback": False},
    ]
    assert FILE.stat().st_mode & 0o077 == 0


def test_a_full_disk_stops_no_answer_and_damages_no_other_row(batches, capsys):
    with served("quoted", "--record", FILE) as caller:
        ids = [caller.ask("Which?", "It is gold. " * 80_000, response="gold").json()["id"]]
        with full_disk(FILE.stat().st_size + 30):
            assert [caller.ask(*asked(i), response="gold").json()["answer"] for i in (1, 2)] == ["gold"] * 2
            assert thumb(caller, ids[0]).status_code == 503
        ids.append(caller.ask(*asked(3), response="gold").json()["id"])
        assert caller.metric("saber_unrecorded_total") == 3
    before, torn, after = FILE.read_text().splitlines()
    assert [json.loads(line)["id"] for line in (before, after)] == ids and len(torn) == 30
    assert capsys.readouterr().err.count("decisions are not recorded") == 1


def test_a_full_disk_stops_no_method_that_calls_a_model(batches):
    with served("router") as caller, full_disk(0):
        assert caller.ask(*asked(71)).json()["answer"] == "gold71"


def test_a_record_that_is_moved_away_is_begun_again(batches):
    with served("quoted", "--record", FILE) as caller:
        caller.ask(*asked(1), response="gold1")
        FILE.rename("old.jsonl")
        caller.ask(*asked(2), response="gold2")
    assert [json.loads(file.read_text())["response"] for file in (Path("old.jsonl"), FILE)] == [
        "gold1",
        "gold2",
    ]
