import pytest

from harness import fit
from tests.world import write
from tools.benchmarks import try_gate


def log(name, *kinds):
    """Each kind is a number of rows, their response to a passage that names Lima, and its verdict."""
    rows = [{"response": text, "correct": correct} for count, text, correct in kinds for _ in range(count)]
    return write(name, [{"question": f"Item {n}?", "context": "Lima"} | row for n, row in enumerate(rows)])


def test_a_gates_coverage_and_errors_are_counted_beside_the_ungated_rate(world, capsys):
    fit("word-overlap", log("fit.jsonl", (30, "Lima", True), (30, "Rome", False)), "gate")
    kinds = (9, "Lima", True), (1, "Lima", False), (3, "Rome", True), (5, "Rome", False), (2, "", False)
    try_gate.main(["gate", log("new.jsonl", *kinds), log("bad.jsonl", (4, "Rome", False))])
    new, bad = (
        [cell.strip() for cell in line.split("|")[1:7]] for line in capsys.readouterr().out.splitlines()[2:]
    )
    # Wilson's intervals. Of 12 * 6 pairs of a right and a wrong response, 45 are in order and 24 are tied.
    assert new[:5] == ["new.jsonl", "20", "40.0 [22, 61]", "50.0 [30, 70]", "10.0 [2, 40]"]
    assert new[5].startswith("79.2 [")
    assert bad == ["bad.jsonl", "4", "100.0 [51, 100]", "0.0 [0, 49]", "-", "-"]
    assert not world.opened

    gold = write(
        "gold.jsonl", [{"question": "Who?", "context": "Lima", "response": "Lima", "answer": "Lima"}]
    )
    with pytest.raises(SystemExit):
        try_gate.main(["gate", gold])
    assert "Fill in `correct`" in capsys.readouterr().err
