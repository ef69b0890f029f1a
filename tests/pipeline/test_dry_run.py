import json
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

import harness
from harness import Method, Prediction, Prompt, Span, register_method
from harness.pipeline.dry_run.speed import Speed
from tests.models import SHAPE
from tests.scripted_server import NAME, ScriptedServer, completion
from tests.world import ROOT, rows, write


@pytest.fixture
def flags(bare_world, tiny_model):
    Path("few.toml").write_text("max_tokens = 5")
    return {"task": "qa.jsonl", "backbone": str(tiny_model), "prompt": "few.toml", "dtype": "float32"}


def add_up(estimates, figure):
    return sum(row[figure] for row in estimates)


def test_the_estimate_of_a_sample_is_near_what_the_whole_run_takes(flags, monkeypatch):
    write(
        "qa.jsonl",
        [row | {"context": row["context"] + " Moscow." * (n % 14)} for n, row in enumerate(rows(range(80)))],
    )
    flags |= {"method": "lookback-lens,saber-fast", "split": "holdout", "set": "tau=0.5", "cache": "cache"}
    with monkeypatch.context() as patch:
        patch.setattr("harness.backbone.local.weights.load_model", None)
        estimates = harness.run(**flags, dry_run=True)
    assert not (Path("results").exists() or Path("cache").exists())
    assert all(row["seconds"] > 0 for row in estimates)

    real = harness.run(**flags)[0]["cost"]  # The first method asks for all that the second does.
    assert add_up(estimates, "tokens_read") == pytest.approx(real["tokens_read"], rel=0.1)
    assert 0.5 < add_up(estimates, "cache_bytes") / Path("cache/calls.sqlite").stat().st_size < 2


def test_what_is_stored_is_not_listed_and_what_is_cached_costs_nothing(bare_world, flags):
    flags |= {"limit": 3, "mode": "answer"}
    Path("e.toml").write_text('method = ["tpc", "vanilla-rag", "cad"]\n[sweep]\ncad.alpha = [0.5, 1]')
    harness.run("tpc", **flags)
    arguments = ["run", "--config", "e.toml", "--dry-run", *(f"--{k}={v}" for k, v in flags.items())]
    free, *dear = json.loads(bare_world.cli(*arguments, "--json")[1])
    assert (free["method"], free["tokens_read"], free["cache_bytes"]) == ("vanilla-rag", 0, 0)
    assert [row["settings"]["options"]["alpha"] for row in dear if row["tokens_read"]] == [0.5, 1]
    assert "cad (alpha=0.5)" in bare_world.cli(*arguments)[1]
    assert "nothing to run" in bare_world.cli(*arguments, "--method", "tpc")[1]


def test_a_method_that_cannot_be_rehearsed_says_so(flags):
    @register_method("own-trainer")
    class OwnTrainer(Method):
        def predict(self, lm, queries, abstain):
            lm.trainable()
            return [Prediction(None) for _ in queries]

    (row,) = harness.run("own-trainer", **flags, dry_run=True)
    assert any("own-trainer are too low" in text for text in row["assumptions"])


def test_on_a_server_the_tokens_are_estimated_and_no_question_is_sent(bare_world, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = ScriptedServer(lambda body: completion("Paris"))
    try:
        (row,) = harness.run("tpc", "qa.jsonl", backbone=NAME, server=server.url, dry_run=True)
    finally:
        server.stop()
    assert row["tokens_read"] > 0 and row["seconds"] is None
    assert not server.asked


def test_capped_training_is_not_scaled_up(flags):
    write("qa.jsonl", rows(range(100, 500)))
    flags |= {"method": "r-tuning", "split": "holdout", "dry_run": True}
    whole, capped = (harness.run(**flags, set=f"max_steps={n}")[0]["tokens_trained"] for n in ("none", 8))
    # About 320 questions are for training, and 8 steps take 32 of them.
    assert whole / capped == pytest.approx(10, rel=0.15)


def test_the_papers_main_table_is_estimated_with_no_data_and_no_model(bare_world, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", "no-models")
    for rate in ("per_token_read", "per_token_written", "per_pass", "per_token_trained"):
        monkeypatch.setattr(Speed, rate, 0.001)  # Timing a block of this size takes too long for a test.
    file = str(ROOT / "tools/experiments/paper-main.toml")
    flags = ["--task", "nq", "--backbone", "llama-3.1-8b", "--dtype", "bfloat16"]
    status, out, _ = bare_world.cli("run", "--config", file, "--dry-run", "--json", *flags)
    saber, *baselines = json.loads(out)
    assert (status, len(baselines)) == (0, 10)
    # NQ has 2,418 instances. Each has 6 traces and half a question, with 4,096 numbers at each of 16 layers.
    assert saber["cache_bytes"] == pytest.approx(2418 * 6.5 * 4096 * 2 * 16, rel=0.05)
    assert [row["method"] for row in baselines if row["tokens_trained"]] == ["r-tuning", "cr-dpo"]
    said = " ".join(text for row in (saber, *baselines) for text in row["assumptions"])
    assert "not downloaded: nq" in said and "llama-3.1-8b cannot be fetched" in said and "too low" not in said


def test_a_method_with_weights_of_its_own_gets_states_of_the_models_width(flags):
    @register_method("shipped")
    class Shipped(Method):
        pretrained = True

        def predict(self, lm, queries, abstain):
            spans = [Span(Prompt(query.question)) for query in queries]
            odds = lm.stack(lm.states(spans, [2], "mean"), 2) @ np.ones(SHAPE["hidden_size"])
            return [Prediction("yes" if each else "no") for each in odds]

    (row,) = harness.run("shipped", **flags, dry_run=True)
    assert row["tokens_read"] and not [text for text in row["assumptions"] if "too low" in text]
