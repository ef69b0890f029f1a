import json

import pytest

from harness import HarnessError
from harness.config import DataConfig
from harness.data.plan import make_plan


def records(name, count, first=0):
    return [
        {
            "qid": f"{name}-{number:06d}-sup",
            "question": f"Who is {first + number}?",
            "ck_text": "Ada.",
            "ground_truth": ["Ada"],
            "ck_relation": "supportive",
        }
        for number in range(count)
    ]


@pytest.fixture
def release(write):
    """A clone of the release with all of a 2,010-instance NQ, whose first ten are its test side."""
    rows = records("nq-huang", 2010)
    ids = [row["qid"] for row in rows]
    partition = {"nq-huang": {"test": ids[:10], "val": ids[10:30], "train": ids[30:]}}
    write("splits/saber_split.json", json.dumps({"partition": partition}))
    return write("datasets/nq-huang.jsonl", rows).parent


def tasks_of(instances):
    return {instance.task for instance in instances}


def test_a_whole_benchmark_gets_the_published_split(release):
    plan = make_plan(DataConfig(["nq"], data=release))
    [fold] = plan.folds
    assert (plan.split, len(fold.train), len(fold.val)) == ("published", 1980, 20)
    assert [instance.id for instance in plan.test] == [f"nq-huang-00000{n}-sup" for n in range(10)]


@pytest.mark.parametrize(("limit", "split"), [(1999, "cv5"), (2000, "holdout"), (2010, "published")])
def test_the_default_split_is_chosen_after_the_limit(release, limit, split):
    assert make_plan(DataConfig(["nq"], data=release, limit=limit)).split == split


def test_a_large_file_of_ones_own_is_held_out_with_no_download(write):
    assert make_plan(DataConfig([str(write("mine.jsonl", records("mine", 2000)))])).split == "holdout"


def test_the_published_split_is_refused_for_other_data(release):
    with pytest.raises(HarnessError, match=r"published split has no instance .* in demo"):
        make_plan(DataConfig(["nq"], train_on=["demo"], data=release, split="published"))


def test_instances_outside_the_published_split_are_counted(release, write, caplog):
    write("datasets/nq-huang.jsonl", records("nq-huang", 2012))
    assert len(make_plan(DataConfig(["nq"], data=release)).folds[0].train) == 1980
    assert "left out 2 instances" in caplog.text


@pytest.mark.parametrize("split", [None, "holdout", "cv2", "cv10"])
def test_three_rows_give_valid_folds(write, split):
    plan = make_plan(DataConfig([str(write("tiny.jsonl", records("tiny", 3)))], split=split))
    assert plan.folds and all(fold.test for fold in plan.folds)
    assert all(len({*fold.train, *fold.val, *fold.test}) == 3 for fold in plan.folds)
    assert split == "holdout" or [i.id[-5] for i in plan.test] == ["0", "1", "2"]


def test_training_tasks_are_limited_and_are_never_tested(write):
    plan = make_plan(DataConfig([str(write("mine.jsonl", records("mine", 50)))], train_on=["demo"], limit=10))
    assert (plan.tasks, plan.train_on, plan.data.demo) == (("mine",), ("demo",), True)
    training = {instance for fold in plan.folds for instance in fold.train + fold.val}
    assert (len(plan.test), tasks_of(plan.test)) == (10, {"mine"})
    assert (len(training), tasks_of(training)) == (20, {"demo"})


def test_others_fits_each_sub_task_on_the_rest_less_shared_questions(write):
    files = [write("a.jsonl", records("a", 30)), write("b.jsonl", records("b", 40, first=20))]
    plan = make_plan(DataConfig(list(map(str, files)), train_on=["others"]))
    assert plan.train_on == ("others",)
    assert [(tasks_of(f.test), len(f.test), tasks_of(f.train), len(f.train + f.val)) for f in plan.folds] == [
        ({"a"}, 30, {"b"}, 30),
        ({"b"}, 40, {"a"}, 20),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "cv1"}, 'unknown split "cv1"'),
        ({"split": "random"}, 'unknown split "random"'),
        ({"train_on": ["others", "demo"]}, "cannot be part of a list"),
        ({"train_on": ["other-groups"]}, "two groups or more"),
        ({"limit_seed": 0}, "needs --limit"),
        ({"limit": 5, "limit_seed": -1}, "--limit-seed is -1"),
    ],
)
def test_bad_flags_are_explained(options, message):
    with pytest.raises(HarnessError, match=message):
        make_plan(DataConfig(["demo"], **options))


def test_the_real_samples_are_cross_fitted(real_data):
    plan = make_plan(DataConfig(["all"], data=real_data / "benchmark"))
    assert (plan.split, len(plan.folds), len(plan.test), plan.data.demo) == ("cv5", 5, 700, False)
    assert plan.data.groups == dict.fromkeys(["confiqa-qa", "confiqa-mr", "confiqa-mc"], "confiqa")


def test_the_others_of_a_lone_task_are_the_other_benchmarks(real_data):
    [fold] = make_plan(DataConfig(["nq"], train_on=["others"], data=real_data / "benchmark")).folds
    assert len(fold.train + fold.val) == 600 and "nq" not in tasks_of(fold.train)


def test_other_groups_holds_the_parts_of_confiqa_out_together(real_data):
    plan = make_plan(DataConfig(["confiqa", "nq"], train_on=["other-groups"], data=real_data / "benchmark"))
    confiqa = {"confiqa-qa", "confiqa-mr", "confiqa-mc"}
    assert plan.train_on == ("other-groups",)
    assert [(tasks_of(f.test), tasks_of(f.train)) for f in plan.folds] == [
        (confiqa, {"nq"}),
        ({"nq"}, confiqa),
    ]


def test_with_a_limit_seed_other_seeds_split_the_same_questions_anew():
    first, drawn, fixed = (
        make_plan(DataConfig(["demo"], limit=20, **seeds))
        for seeds in ({}, {"seed": 1}, {"seed": 1, "limit_seed": 0})
    )
    assert first.test == fixed.test != drawn.test
    assert first.folds != fixed.folds
