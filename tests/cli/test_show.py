import json

import pytest

from harness import read_results
from tests.deployed import log_of
from tests.world import rows, write

SHOW = ("show", "--task", "qa.jsonl", "--method")


def shown(world, *flags):
    status, out, err = world.cli(*SHOW, *flags, "--json")
    assert status == 0, err
    return json.loads(out)


def test_each_filter_keeps_the_instances_that_it_names(world):
    write("qa.jsonl", [row | {"condition": row["id"].split("-")[1]} for row in rows(range(4))])
    world.run("vanilla-rag,closed-book")
    for flags, ids in {
        "vanilla-rag --wrong": "q0-conf q1-conf q2-conf q3-conf",
        "vanilla-rag --right --limit 2": "q0-sup q1-sup",
        "vanilla-rag --cell c10,C01 --condition conf": "q0-conf q3-conf",
        "vanilla-rag --id q2-sup,q1-conf": "q1-conf q2-sup",
        "vanilla-rag --beaten-by closed-book": "q0-conf q3-conf",
        "vanilla-rag --beaten-by closed-book --mode abstain": "q0-conf q1-conf q3-conf",
        "closed-book --wrong --mode abstain": "q2-sup q2-conf",
        "closed-book --wrong --cell C11": "",
    }.items():
        assert [row["id"] for row in shown(world, *flags.split())] == ids.split(), flags


def test_an_instance_is_printed_whole_and_its_text_stays_text(world):
    first, *rest = rows([0])[::-1]
    write("qa.jsonl", [first | {"context": ["Red \x1b[31m\nq9 (qa, C11)", first["context"]]}, *rest])
    world.run("vanilla-rag,closed-book")
    assert world.cli(*SHOW, "vanilla-rag", "--beaten-by", "closed-book")[1].splitlines() == [
        "vanilla-rag on smollm2-360m, seed 0, in answer mode: 1 of 2 instances",
        "",
        "q0-conf (qa, C10)",
        "  question    What is item0?",
        r"  passage     Red \x1b[31m",
        "              q9 (qa, C11)",
        "  passage     This passage names fake0",
        "  gold        gold0",
        "  PK          gold0 (right)",
        "  CK          fake0 (wrong)",
        "  decision    vanilla-rag: fake0 (wrong, trusts CK)",
        "  beaten by   closed-book: gold0 (right, trusts PK)",
        "",
    ]


def test_each_stored_run_is_shown_unless_its_data_has_changed(world):
    world.run("tpc", set="tau=0.9")
    world.run("tpc", set="tau=0.1", seed="1,2")
    found = shown(world, "tpc", "--id", "q0-sup", "--mode", "abstain")
    assert {(row["seed"], row["verdict"]) for row in found} == {(0, "abstained"), (1, "right")}
    assert {row["seed"] for row in shown(world, "tpc", "--seed", "2")} == {2}
    write("qa.jsonl", [row | {"context": "Edited"} for row in rows(range(10))])
    assert "error: the data is not what" in world.cli(*SHOW, "tpc")[2]
    world.run("tpc")
    assert [row["context"] for row in shown(world, "tpc", "--id", "q0-sup")] == ["Edited"]


def test_a_gates_decisions_are_shown_without_pk_and_ck(world):
    write("qa.jsonl", log_of(range(12)))
    world.run("word-overlap")
    out = world.cli(*SHOW, "word-overlap", "--limit", "1")[1]
    assert "the first 1 shown" in out and "confidence" in out and "PK" not in out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("tcp", "unknown method"),
        ("tpc --beaten-by cad", "unknown method"),
        ("tpc --cell C12", "unknown cell"),
        ("tpc --id q99", "no tested instance has the id q99"),
        ("tpc --wrong --right", "Give one of them"),
        ("tpc --mode abstain", "was not run on smollm2-360m in abstain mode"),
        ("tpc --task qa", "the path of its file"),
        ("tpc --condition true", "have no conditions"),
    ],
)
def test_a_wrong_name_is_an_error_and_not_an_empty_list(world, flags, cause):
    world.run("tpc", mode="answer", limit=2)
    status, out, err = world.cli(*SHOW, *flags.split())
    assert (status, out) == (1, "") and cause in err


def test_a_rival_with_several_runs_must_be_named(world):
    for tau in (0.2, 0.7):
        world.run("closed-book,tpc", set=f"tpc.tau={tau}")
    status, _, err = world.cli(*SHOW, "closed-book", "--beaten-by", "tpc")
    assert status == 1 and "tpc has 2 runs" in err
    found = shown(world, "closed-book", "--beaten-by", "tpc (tau=0.2)")
    assert {row["other"] for row in found} == {"tpc (tau=0.2)"}


def test_results_are_read_as_flat_rows_that_pandas_takes(world):
    from pandas import DataFrame

    world.run("closed-book,tpc", set="tpc.tau=0.25")
    scores, predictions = read_results(), read_results("results", predictions=True)
    for found in (scores, predictions):
        assert len({tuple(row) for row in found}) == 1
        assert all(isinstance(value, str | float | int | None) for row in found for value in row.values())
    table = DataFrame(scores).set_index("method")
    assert table.loc["closed-book", ["acc", "n", "C10", "answer.trusted.pk"]].tolist() == [40, 20, 4, 20]
    assert table.loc["tpc", "options.tau"] == 0.25 and table.loc["oracle", "acc_low"] < 70
    answers = DataFrame(predictions).query("mode == 'answer'")
    assert (100 * answers.groupby("method").right.mean()).to_dict() == pytest.approx(table.acc.to_dict())
