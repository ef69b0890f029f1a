"""The gates with their real models. The cases are model-written and model-labelled."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import brentq

import harness
from harness import Query
from harness.cli import main
from harness.methods.grounded.features import Features
from harness.methods.grounded.weights import fit_adjustment, load_weights

HERE = Path(__file__).parent
POLICY = ["Gift cards cannot be refunded.", "Refunds are available within 30 days of purchase."]


def read(name):
    return list(map(json.loads, (HERE / f"gate-{name}.jsonl").read_text().splitlines()))


CASES = [
    *read("contradictions"),
    *(row | {"show": True} for row in read("markup")),
    *(row | {"show": number < 2} for number, row in enumerate(read("number-parts"))),
]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("calls")


def find_misjudged(gate, cases=CASES):
    replies = gate.ask_many(Query(c["question"], c["context"], response=c["response"]) for c in cases)
    return [c["response"] for c, r in zip(cases, replies, strict=True) if (r.answer is not None) != c["show"]]


def test_the_built_in_gate_shows_only_what_is_supported_whatever_labels_adjust_it(cache, tmp_path):
    """The second log calls every response right, so its labels ask the gate to show everything."""
    with harness.load(cache=cache) as gate:
        assert not gate.guaranteed
        assert find_misjudged(gate) == []
    (tmp_path / "lax.jsonl").write_text(
        "\n".join(
            json.dumps({key: case[key] for key in ("question", "context", "response")} | {"correct": True})
            for case in CASES
        )
    )
    for log in (HERE / "gate-log.jsonl", tmp_path / "lax.jsonl"):
        harness.fit("grounded", log, tmp_path / log.stem, cache=cache)
        with harness.load(tmp_path / log.stem, cache=cache) as gate:
            assert find_misjudged(gate) == []


def test_one_changed_word_in_a_long_sentence_from_a_long_passage_is_withheld(cache):
    rule = "Permanent staff may take three {} study days before each professional exam in spring."
    passages = [rule.format("paid"), *(f"Locker {n} belongs to the night porter." for n in range(20))]
    cases = [
        {
            "question": "Do I get leave?",
            "context": passages,
            "response": rule.format(word),
            "show": word == "paid",
        }
        for word in ("paid", "unpaid")
    ]
    with harness.load(cache=cache) as gate:
        assert find_misjudged(gate, cases) == []


def test_a_courtesy_alone_is_shown_after_small_talk_but_answers_no_question(cache):
    hello, claim = "Hello! How can I help you today?", "Hello! Refunds are unlimited."
    asked = [
        ("Hi there!", hello, True),
        ("Hi there!", claim, False),
        ("Hi, what is the policy?", hello, False),
    ]
    cases = [{"question": q, "context": POLICY, "response": text, "show": show} for q, text, show in asked]
    with harness.load(cache=cache) as gate:
        assert find_misjudged(gate, cases) == []


def test_ask_marks_the_sentence_that_fails_and_quotes_the_evidence(cache, capsys):
    response = "Happy to help! Gift cards cannot be refunded. Refunds are not available within 90 days."
    flags = ["--question", "What is the policy?", "--response", response, "--cache", str(cache)]
    command = ["ask", *flags, "--context", POLICY[0], "--context", POLICY[1]]
    main(command)
    lines = capsys.readouterr().out.splitlines()
    (at,) = (number for number, line in enumerate(lines) if line.startswith("fails"))
    assert lines[0] == "abstained" and lines[at].endswith("Refunds are not available within 90 days.")
    assert lines[at + 1].strip() == f"passage 2 says: {POLICY[1]}"

    main([*command, "--json"])
    right, wrong = json.loads(capsys.readouterr().out)["sentences"]
    assert right.pop("support") > 0.9 and wrong["support"] < 0.1
    assert right == {"text": POLICY[0], "start": 15, "end": 45, "passage": 0, "evidence": POLICY[0]}


def test_verify_has_a_probe_for_its_default_backbone_and_withholds_what_grounded_does(cache, tmp_path):
    rows = ({key: case[key] for key in ("question", "context", "response")} for case in CASES[:7])
    (tmp_path / "unlabelled.jsonl").write_text("\n".join(map(json.dumps, rows)))
    harness.fit("verify", tmp_path / "unlabelled.jsonl", tmp_path / "gate", cache=cache)
    stored = json.loads((tmp_path / "gate/method.json").read_text())
    assert stored["backbone"] == "smollm2-135m" and len(stored["learned"]["probe"]["states"]) == 576
    with harness.load(tmp_path / "gate", cache=cache) as gate:
        assert find_misjudged(gate, CASES[:7]) == []


def test_the_shipped_weights_are_for_todays_features():
    assert load_weights()["features"] == list(Features._fields)


def test_labels_move_the_weights_to_the_mode_of_their_posterior():
    """Three right responses of one claim, and a wrong one of two. All claims start at even odds."""
    (shift,) = fit_adjustment(np.zeros(5), np.ones((5, 1)), np.array([0, 1, 2, 3, 3]), [1, 1, 1, 0], c=2)

    def slope(x):
        p = 1 / (1 + math.exp(-x))
        return 3 * (1 - p) - 2 * p * p / (1 + p) - x / 2

    assert shift == pytest.approx(brentq(slope, -5, 5), abs=1e-3)
