from dataclasses import replace

from harness import load_task, register_task, run
from harness.pipeline.score import score
from harness.reporting.tables import format_tables
from tests.tables import have_intervals, read_rows, values
from tests.world import rows, write

ANSWER = ("Acc", "CF", "KF", "MFS")
ABSTAIN = ("Score", "Cov", "R_C", "F1")


def test_figures_have_intervals_unless_fixed_by_construction(world):
    shown = format_tables(run("closed-book", "qa.jsonl", prompt="plain"))
    counts = "20 instances of 10 questions. Only memory is right on 4, only the passage on 6, both on 4, and"
    assert f"{counts} neither on 6." in " ".join(shown.split())
    assert values(shown, "closed-book", *ANSWER) == [40, 0, 100, 50]
    assert have_intervals(shown, "closed-book", *ANSWER) == [True, False, False, False]
    assert values(shown, "closed-book", *ABSTAIN) == [10, 70, 42.9, 50]
    assert have_intervals(shown, "closed-book", *ABSTAIN) == [True] * 4
    assert values(shown, "(oracle)", *ABSTAIN) == [70, 70, 0, 100]
    assert have_intervals(shown, "(oracle)", *ABSTAIN) == [True, True, False, False]


def test_an_undefined_metric_is_a_dash_and_a_mode_not_run_has_no_table(world):
    shown = format_tables(run("closed-book", write("007.jsonl", rows([0])), mode="answer"))
    assert values(shown, "closed-book", *ANSWER) == [100, None, 100, None]
    assert " on 007: " in shown and "Score" not in shown


def test_controls_come_last_and_cross_fitting_is_noted(world):
    shown = format_tables(run("context-style,closed-book", "qa.jsonl", mode="answer"))
    methods = [row["method"] for row in read_rows(shown) if "Acc" in row]
    assert methods == ["closed-book", "(context-style)", "(oracle)"]
    assert "but not for the luck of training" in shown


def test_what_was_left_out_is_noted(world):
    data = rows(range(3))
    data[0]["context"], data[1]["question"] = "filler " * 3000, ""
    shown = format_tables(run("closed-book", write("qa.jsonl", data), skip_invalid=True))
    assert shown.partition("\n\nKey")[0].splitlines()[-2:] == [
        "Too long for the backbone, and so not read (1): q0-sup.",
        "Rows left out as invalid: 1.",
    ]


def test_a_group_of_all_the_sub_tasks_is_shown_once_and_each_task_is_named_once(world):
    for name in ("one", "two"):
        instances = [replace(i, id=f"{name}-{i.id}", task="") for i in load_task("qa.jsonl")]
        register_task(name, group="pair")(lambda data, own=instances: own)
    shown = format_tables(
        [row for task in ("pair", "qa.jsonl") for row in run("oracle", task, mode="answer")]
    )
    tasks = [row["task"] for row in read_rows(shown) if row.get("method", "").strip("-") and "task" in row]
    assert tasks == ["one", "two", "all"]
    assert "task=" not in shown


def test_two_backbones_of_one_name_have_their_own_tables(world):
    found = [row | {"backbone": "final"} for row in run("oracle", "qa.jsonl", backbone="one,two")]
    assert format_tables(found).count("final on qa") == 2


def test_recorded_baselines_are_marked_as_not_prompted_to_abstain(bare_world):
    answers = [{"id": row["id"], "pk_answer": "a", "ck_answer": "b"} for row in rows(range(10))]
    answer, abstain = format_tables(score(write("answers.jsonl", answers), task="qa.jsonl")).split(
        "Abstain mode"
    )
    assert "*" not in answer
    assert "closed-book *" in abstain and "vanilla-rag *" in abstain and "* Not prompted" in abstain


def print_run(lab, *arguments):
    status, out, err = lab.cli("run", *arguments, "--backbone", "m")
    assert status == 0, err
    return out


def test_a_run_shows_a_conflict_two_tables_with_a_key_and_the_outcome(lab):
    write("qa.jsonl", rows(range(1, 91)))
    out = print_run(lab, "knower,vanilla-rag,mute", "qa.jsonl")
    example, _, rest = out.partition("m on qa: 180 instances")
    # Item 3 is the first that the model knows, and so the first on which a passage misleads it.
    for text in ("(q3-conf)", "What is item3?", "This passage names fake3", "gold3 (right)", "fake3 (wrong)"):
        assert text in example.partition("What each method")[0]
    assert [list(row.values()) for row in read_rows(example)] == [
        ["knower", "gold3 (right)", "gold3 (right)"],
        ["mute", "abstains", "abstains"],
        ["vanilla-rag", "fake3 (wrong)", "fake3 (wrong)"],
    ]
    tables = {tuple(row) for row in read_rows(rest)}
    key = rest.partition("\nKey\n")[2]
    assert len(tables) == 2 and all(f"  {column}  " in key for table in tables for column in table[1:])
    assert "vanilla-rag  Plain RAG" in key
    assert " ".join(key.split()).endswith(
        "knower has the highest Score, 33.3, which is 33.3 points above vanilla-rag, and every other method "
        "is significantly behind."
    )


def test_a_run_of_one_method_names_no_leader_and_one_with_no_conflict_shows_none(lab):
    write("qa.jsonl", [row for row in rows([1, 2]) if row["id"].endswith("conf")])
    out = print_run(lab, "vanilla-rag", "qa.jsonl")
    assert out.startswith("m on qa: 2 instances") and "highest" not in out


def test_a_run_of_the_oracle_alone_shows_no_choices(lab):
    assert print_run(lab, "oracle", "qa.jsonl").startswith("m on qa: 20 instances")


def test_an_id_cannot_add_a_line_to_the_example(lab):
    write("qa.jsonl", [row | {"id": f"{row['id']}\nforged"} for row in rows([3])])
    assert print_run(lab, "vanilla-rag", "qa.jsonl").splitlines()[0].endswith("(q3-conf forged)")
