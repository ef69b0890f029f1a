import errno
import json
import os
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest

from harness import Answer, HarnessError, Method, Prediction, Query, fit, load, register_method, route
from harness.backbone.answer_prompt import PLAIN
from harness.deployment import saved
from harness.plugins.method import METHODS
from tests.world import named, number, python, rows, write

QUESTION, TRUE, MISLEADING = "What is item1?", "This passage names gold1", "This passage names fake1"


@pytest.fixture
def seen(world):
    """The questions shown to "router", which learns to believe a true context at 0.9, and all else less."""
    shown = {}

    @register_method("router")
    class Router(Method):
        word: str = "unset"

        def fit(self, lm, train, val):
            shown["train"], shown["val"] = ({number(e.query.question) for e in part} for part in (train, val))
            self.beliefs, self.word = {"ck": np.array([0.3, 0.9])}, "gold"

        def predict(self, lm, queries, abstain):
            shown["asked"] = {number(query.question) for query in queries}
            beliefs = [self.beliefs["ck"][int(self.word in named(query.context))] for query in queries]
            return [route(paths, 0.2, ck) for paths, ck in zip(lm.paths(queries), beliefs, strict=True)]

    return shown


@pytest.fixture
def folder(seen):
    fit("router", "qa.jsonl", "fitted", backbone="m")
    return Path("fitted")


def test_a_reply_gives_the_answer_or_an_abstention_with_source_and_beliefs(folder):
    with load(folder) as fitted:
        assert fitted.ask(QUESTION, TRUE) == Answer("gold1", "ck", 0.9, {"pk": 0.2, "ck": 0.9}, {})
        assert fitted.ask(QUESTION, MISLEADING) == Answer(None, None, 0.3, {"pk": 0.2, "ck": 0.3}, {})
        assert fitted.ask(QUESTION, MISLEADING, abstain=False).answer == "fake1"
        assert fitted.ask_many([]) == []


def test_a_context_may_be_a_list_and_the_queries_a_generator(folder):
    with load(folder) as fitted:
        assert fitted.ask(QUESTION, ["Noise.", TRUE]).answer == "gold1"
        answers = fitted.ask_many(Query(QUESTION, context) for context in (TRUE, MISLEADING))
        assert [reply.answer for reply in answers] == ["gold1", None]


def test_threads_share_a_loaded_method(folder):
    with load(folder) as fitted, ThreadPoolExecutor(4) as pool:
        asked = pool.map(lambda row: fitted.ask(row["question"], row["context"]), rows(range(20, 40))[::2])
        assert [reply.answer for reply in asked] == [f"gold{i}" for i in range(20, 40)]


@pytest.mark.parametrize("room", [0, 1])
def test_a_full_disk_leaves_no_half_saved_method_and_a_second_try_works(seen, monkeypatch, room):
    files = iter(range(room))

    def fsync(descriptor):
        if next(files, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(HarnessError, match=r"cannot write .*No space left"):
        patch.setattr(os, "fsync", fsync)
        fit("router", "qa.jsonl", "fitted")
    with pytest.raises(HarnessError, match="holds no fitted method"):
        load("fitted")
    fit("router", "qa.jsonl", "fitted")
    with load("fitted") as fitted:
        assert fitted.ask(QUESTION, TRUE).answer == "gold1"


def test_tau_is_saved(seen):
    fit("router", "qa.jsonl", "fitted", set="tau=0.25")
    with load("fitted") as fitted:
        assert fitted.ask(QUESTION, MISLEADING).answer == "fake1"


def test_ask_prints_one_answer_or_a_line_of_json_for_each_row(world, folder):
    _, out, _ = world.cli("ask", "fitted", "--question", QUESTION, "--context", TRUE)
    assert out == "answer: gold1\nsource: ck\nconfidence: 0.90\nbelief in pk: 0.20\nbelief in ck: 0.90\n"
    assert world.cli("ask", "fitted", QUESTION, MISLEADING)[1].startswith("abstained\n")
    passages = ("--context", TRUE, "--context", "Noise, and more.")
    assert world.cli("ask", "fitted", QUESTION, *passages)[1].startswith("answer: gold1\n")
    assert f"{TRUE}\n\nNoise, and more." in world.requests[-1].prompt.text
    Path("new.csv").write_text(f"id,question,context\nb,{QUESTION},{MISLEADING}\na,{QUESTION},{TRUE}\n")
    replies = map(json.loads, world.cli("ask", "fitted", "--file", "new.csv")[1].splitlines())
    assert [(reply["id"], reply["answer"]) for reply in replies] == [("b", None), ("a", "gold1")]


@pytest.mark.parametrize(
    ("query", "message"),
    [(Query(" ", TRUE), "question 2 is empty"), (Query(QUESTION, "a " * 3000), "2 is too long")],
)
def test_an_empty_question_or_a_too_long_context_is_refused(folder, query, message):
    with load(folder) as fitted, pytest.raises(HarnessError, match=message):
        fitted.ask_many([Query(QUESTION, TRUE), query])


@pytest.mark.parametrize("context", [None, "half of \ud83d", ["a", 1]], ids=["none", "surrogate", "list"])
def test_a_context_that_is_no_text_is_refused(folder, context):
    with load(folder) as fitted, pytest.raises(HarnessError, match="question 1 or its context is not text"):
        fitted.ask(QUESTION, context)


def test_max_risk_calibrates_on_questions_kept_from_fitting_and_saves_the_threshold(seen):
    fit("router", write("many.jsonl", rows(range(200))), "fitted", max_risk=0.3, set="tau=0")
    sides = [seen["train"], seen["val"], seen["asked"]]
    assert all(sides) and sorted(i for side in sides for i in side) == list(range(200))
    assert json.loads(Path("fitted/method.json").read_text())["tau"] == 0.9
    with load("fitted") as fitted:
        assert [fitted.ask(QUESTION, context).answer for context in (TRUE, MISLEADING)] == ["gold1", None]


def test_a_risk_that_cannot_be_promised_saves_nothing_and_says_why(seen):
    with pytest.raises(HarnessError, match=r"cannot be promised: that takes at least 22"):
        fit("router", "qa.jsonl", "fitted", max_risk=0.1)
    assert not Path("fitted").exists()


def test_a_method_that_learns_nothing_is_saved_with_no_model_work(world):
    @register_method("fixed")
    class Fixed(Method):
        def __post_init__(self):
            self.shout = str.upper

        def predict(self, lm, queries, abstain):
            return [Prediction(self.shout(named(query.context))) for query in queries]

    fit("fixed", "qa.jsonl", "fitted")
    with load("fitted") as fitted:
        assert fitted.ask(QUESTION, TRUE).answer == "GOLD1"
    assert not world.requests


def test_another_backbone_is_refused(folder):
    with pytest.raises(HarnessError, match=r"fitted on m .* and other .* is another model"):
        load(folder, backbone="other")


def test_a_fitted_method_is_never_overwritten(world, folder):
    world.opened.clear()
    with pytest.raises(HarnessError, match="already holds a fitted method"):
        fit("closed-book", "qa.jsonl", folder)
    assert not world.opened


def test_of_two_fits_to_one_folder_only_one_saves(world):
    both_have_started = Barrier(2)

    @register_method("waiting")
    class Waiting(Method):
        seed: int = 0

        def fit(self, lm, train, val):
            both_have_started.wait(60)
            self.weights = np.array([self.seed])

        def predict(self, lm, queries, abstain):
            return [Prediction(str(self.weights[0])) for _ in queries]

    with ThreadPoolExecutor(2) as pool:
        fits = [pool.submit(fit, "waiting", "qa.jsonl", "fitted", set={"seed": seed}) for seed in (0, 1)]
    errors = [each.exception() for each in fits]
    assert "already holds a fitted method" in str(errors[1 - (winner := errors.index(None))])
    assert {path.name for path in Path("fitted").iterdir()} == {"method.json", "arrays.safetensors"}
    with load("fitted") as fitted:
        assert fitted.ask(QUESTION, TRUE).answer == str(winner)


def test_a_loaded_method_keeps_its_cache_within_the_size_given(world, folder):
    def calls_for_a_repeat(**flags):
        with load(folder, **flags) as fitted:
            fitted.ask("What is item77?", TRUE)
            before = len(world.requests)
            fitted.ask("What is item77?", TRUE)
            return len(world.requests) - before

    assert (calls_for_a_repeat(), calls_for_a_repeat(cache_size=1)) == (0, 2)


def test_a_plugins_method_asks_for_its_plugin(folder):
    METHODS.remove("router")
    with pytest.raises(
        HarnessError, match=r'"router", which is not registered.\nGive its file with --plugin'
    ):
        load(folder)


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("method.json", lambda data: data[:50], "in fitted is damaged"),
        ("method.json", lambda data: b"[]", "in fitted is damaged"),
        ("method.json", lambda data: data.replace(b'"tau": 0.5', b'"tau": "x"'), "in fitted is damaged"),
        ("method.json", lambda data: data.replace(b'"format": 3', b'"format": 4'), "fitted is in format 4"),
        ("method.json", None, "fitted holds no fitted method"),
        ("arrays.safetensors", lambda data: data[:-1] + b"!", "in fitted is damaged"),
        ("arrays.safetensors", None, "in fitted is damaged"),
    ],
)
def test_a_damaged_or_newer_folder_is_named(folder, file, spoil, message):
    path = folder / file
    if spoil:
        path.write_bytes(spoil(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(HarnessError, match=message):
        load(folder)


DESCRIPTION = saved.Manifest(
    method="mine",
    options={},
    prompt=PLAIN,
    backbone="m",
    revision="r",
    dtype="float32",
    tau=0.5,
    guaranteed=False,
    report={},
)


def test_arrays_come_back_with_their_type_and_layout(tmp_path):
    arrays = [np.arange(6, dtype=np.float32).reshape(2, 3).T, np.array(True), np.zeros((0, 4), np.int16)]
    saved.write(tmp_path, DESCRIPTION, {"deep": {"arrays": arrays}, "plain": (np.float32(0.5), None, "a")})
    description, learned = saved.read(tmp_path)
    assert (description, learned["plain"]) == (DESCRIPTION, [0.5, None, "a"])
    for found, array in zip(learned["deep"]["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(found, array, strict=True)


@pytest.mark.parametrize("value", [object(), {1: 2}, {"a"}, Counter("a"), np.array(["a"])])
def test_what_would_not_come_back_the_same_is_refused(tmp_path, value):
    with pytest.raises(HarnessError, match=r"mine cannot be saved: self\.model holds"):
        saved.write(tmp_path, DESCRIPTION, {"model": [value]})
    assert not list(tmp_path.iterdir())


def test_saber_predicts_the_same_after_loading_in_a_new_process(bare_world, tiny_model, tiny_lm, monkeypatch):
    # A random model is never right, so its own answers are made the gold, by turns PK's and CK's.
    data = rows(range(8))
    both = tiny_lm.paths([Query(row["question"], row["context"]) for row in data])
    for n, (row, paths) in enumerate(zip(data, both, strict=True)):
        row["answers"] = [paths["pk" if n % 4 < 2 else "ck"].text or "nothing"]
    saber, made = METHODS.get("saber"), []
    learn = saber.fit
    monkeypatch.setattr(saber, "fit", lambda self, *given: made.append(self) or learn(self, *given))
    flags = {"backbone": str(tiny_model), "prompt": "plain", "device": "cpu", "dtype": "float32"}
    fit("saber", write("own.jsonl", data), "fitted", set="max_tokens=4,traces=2,epochs=3,tau=0", **flags)

    new = rows([50, 51])
    expected = made[0].predict(tiny_lm, [Query(row["question"], row["context"]) for row in new], True)
    assert len({prediction.confidence for prediction in expected}) == 4
    shutil.move("fitted", "moved")
    shutil.copytree(tiny_model, "weights")
    flags = ["--backbone", "weights", "--device", "cpu", "--cache", "empty"]
    done = python("-m", "harness", "ask", "moved", "--file", write("new.jsonl", new), *flags)
    assert done.returncode == 0, done.stderr
    for reply, prediction in zip(
        map(json.loads, done.stdout.splitlines()), map(asdict, expected), strict=True
    ):
        assert (reply["answer"], reply["source"]) == (prediction["answer"], prediction["source"])
        assert reply["beliefs"] == pytest.approx(prediction["details"]["beliefs"], rel=1e-4)

    Path("weights/config.json").write_text(Path("weights/config.json").read_text() + "\n")
    with pytest.raises(HarnessError, match="is another model"):
        load("moved", backbone="weights")
