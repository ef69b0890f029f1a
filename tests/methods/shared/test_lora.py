import gc
import inspect
import json
import subprocess
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load, save

from harness import HarnessError, Prompt, open_backbone
from harness.backbone.cost import Meter
from harness.backbone.template import Template
from harness.methods._shared.lora import Lora, TrainingExample
from harness.methods._shared.lora import method as lora
from harness.methods._shared.lora.stored import read_adapter, write_adapter
from tests.models import DEVICE, save_tiny, small_tokenizer, tiny

WORDS = ["river", "planet", "painter", "island", "metal"]
PAIRS = [TrainingExample(Prompt(f"Name a {word}."), (f"The {word}", "No")) for word in WORDS]
EXAMPLES = {"DPO": PAIRS, "SFT": [TrainingExample(pair.prompt, pair.replies[:1]) for pair in PAIRS]}


class Tuned(Lora):
    learning_rate = 1e-2
    batch_size = 2

    def predict(self, lm, queries, abstain):
        return []


@pytest.fixture
def trainers(monkeypatch):
    """Every trl trainer that is made, with the token rows of the batches that it read."""
    made, make = [], lora.make_trainer

    def spy(*args):
        trainer = make(*args)
        step, trainer.batches = trainer.training_step, []
        trainer.training_step = lambda model, batch, *rest: (
            trainer.batches.append(dict(batch)) or step(model, batch, *rest)
        )
        made.append(trainer)
        return trainer

    monkeypatch.setattr(lora, "make_trainer", spy)
    return made


def save_gpt2(folder):
    """Fused and transposed projections, no chat template and no pad token."""
    from transformers import AutoTokenizer

    save_tiny(folder, "gpt2", max_position_embeddings=64, num_key_value_heads=4, pad_token_id=None)
    (folder / "chat_template.jinja").unlink()
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.pad_token = None
    tokenizer.save_pretrained(folder)
    return folder


def opened(model, **options):
    return open_backbone(str(model), **{"dtype": "float32", "device": DEVICE} | options)


def files(cache):
    return sorted(path.name for path in (cache / "workspaces").glob("*/**/*"))


@pytest.mark.parametrize(
    ("family", "modules", "parameters"),
    [
        # Rank 16 times inputs plus outputs, in each of four layers of width 32.
        ("qwen2", {"q_proj", "k_proj", "v_proj", "o_proj"}, 4 * 16 * (64 + 48 + 48 + 64)),
        ("gpt2", {"c_attn", "c_proj"}, 4 * 16 * (128 + 64)),
    ],
)
def test_the_adapted_backbone_is_the_model_that_peft_trained(
    family, modules, parameters, tiny_model, tmp_path, trainers
):
    import torch

    method, prompt = Tuned(lora_alpha=48), Prompt("Name a river.")
    with opened(tiny_model if family == "qwen2" else save_gpt2(tmp_path)) as lm:
        report = method.tune(lm, "SFT", EXAMPLES["SFT"])
        (base,), (tuned,) = (each.score([(prompt, "The river")]) for each in (lm, lm.adapted(method.adapter)))
        start = lm.encode(prompt)
    reply = Template(trainers[0].processing_class).encode_reply("The river")
    with torch.no_grad():
        logits = (
            trainers[0]
            .model.eval()(torch.tensor([start + reply], device=DEVICE))
            .logits[0, len(start) - 1 : -1]
        )
    assert tuned == pytest.approx(logits.log_softmax(-1)[range(len(reply)), reply].tolist(), abs=1e-3)
    assert sum(tuned) > sum(base) + 1
    assert {name.split(".")[-2] for name in method.adapter} == modules
    assert all(array.dtype == np.float32 for array in method.adapter.values())
    assert report["trainable_parameters"] == parameters


@pytest.mark.parametrize("kind", ["SFT", "DPO"])
def test_a_long_row_is_trained_whole_on_the_tokens_of_inference(kind, tiny_lm, trainers):
    tokenizer, prompt = small_tokenizer(), Prompt("Why? " * 400)
    replies = ("Mars", "Venus")[: 1 + (kind == "DPO")]
    report = Tuned(epochs=2).tune(tiny_lm, kind, [TrainingExample(prompt, replies)])
    batch, start = trainers[0].batches[0], tiny_lm.encode(prompt)
    learnt = batch["completion_mask"].bool() if kind == "DPO" else batch["labels"] != -100
    assert len(start) > 1024
    assert [row[: len(start)].tolist() for row in batch["input_ids"]] == [start] * len(replies)
    assert [tokenizer.decode(row[mask]) for row, mask in zip(batch["input_ids"], learnt, strict=True)] == [
        f"{reply}<|im_end|>" for reply in replies
    ]
    assert report["last_loss"] < report["first_loss"]


@pytest.mark.parametrize(("kind", "family"), [("SFT", "qwen2"), ("DPO", "qwen2"), ("DPO", "gemma3_text")])
def test_a_shared_beginning_is_read_once_and_teaches_the_same(
    kind, family, tmp_path, monkeypatch, local_backend, uncached
):
    folder, runs = save_tiny(tmp_path / "model", family, sliding_window=8), []
    for share in (lora.share_beginnings, lambda model: None):
        monkeypatch.setattr(lora, "share_beginnings", share)
        lm = uncached(local_backend(folder), meter=(meter := Meter()))
        report = Tuned(learning_rate=1e-3).tune(lm, kind, EXAMPLES[kind])
        runs.append((report["first_loss"], report["last_loss"], meter.tokens_trained))
    (*losses, tokens), (*plain_losses, plain_tokens) = runs
    assert losses == pytest.approx(plain_losses, abs=2e-3)
    assert (tokens < plain_tokens) == (family == "qwen2")


def test_held_out_pairs_are_counted_before_and_after():
    # The log-probabilities of each pair's wanted and unwanted reply.
    before = [(-1, -1), (-3,), (-5,), (-2,), (-9,), (-1,), (-1,), (-8,)]
    after = [(-1,), (-4,), (-1,), (-2,), (-7,), (-1,), (-1,), (-2,)]
    tuned = SimpleNamespace(score=lambda texts, stage: after)
    method, lm = Tuned(), SimpleNamespace(score=lambda texts, stage: before, adapted=lambda _: tuned)
    method.adapter = {}
    assert method.examine(lm, PAIRS[:4]) == {"held_out": {"pairs": 4, "before": 2, "after": 3, "moved": 3}}
    assert method.examine(lm, []) == {}


def test_a_reply_ends_once_and_with_the_templates_own_stop_token(tmp_path, trainers):
    tokenizer = small_tokenizer()
    end, other = tokenizer.convert_tokens_to_ids(["<|im_end|>", "<|endoftext|>"])
    folder = save_tiny(tmp_path, eos_token_id=[other, end])
    settings = folder / "tokenizer_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"eos_token": "<|endoftext|>"}))
    with opened(folder) as lm:
        Tuned().tune(lm, "SFT", [TrainingExample(Prompt("Why?"), ("a<|im_end|>b",))])
    learnt = [token for token in trainers[0].batches[0]["labels"][0].tolist() if token != -100]
    assert learnt.index(end) == len(learnt) - 1


def test_rows_beyond_the_window_are_counted_and_never_cut(tmp_path):
    long = TrainingExample(Prompt("Why? " * 40), ("Because",))
    with opened(save_gpt2(tmp_path)) as lm:
        report = Tuned(batch_size=1).tune(lm, "SFT", [long, *EXAMPLES["SFT"]])
        with pytest.raises(HarnessError, match="every training row is too long"):
            Tuned().tune(lm, "SFT", [long])
    assert (report["too_long"], report["steps"]) == (1, 5)
    assert "too long" in report["warnings"][0]


def test_a_batch_taken_row_by_row_teaches_the_same(tiny_model, tmp_path, monkeypatch, trainers):
    reports = []
    for tokens in (1024, 1):
        monkeypatch.setattr(lora, "PASS_TOKENS", tokens)
        with opened(tiny_model, cache=tmp_path / str(tokens)) as lm:
            reports.append(Tuned().tune(lm, "SFT", EXAMPLES["SFT"]))
    assert [len(trainer.batches) for trainer in trainers] == [3, 5]
    assert reports[0]["last_loss"] == pytest.approx(reports[1]["last_loss"], abs=1e-2)


@pytest.mark.parametrize("kind", ["SFT", "DPO"])
def test_an_interrupted_training_resumes_to_the_same_adapter(
    kind, tiny_model, tmp_path, monkeypatch, trainers
):
    import torch

    whole, resumed, store = Tuned(epochs=2), Tuned(epochs=2), torch.save
    with opened(tiny_model, cache=tmp_path / "whole") as lm:
        expected = whole.tune(lm, kind, EXAMPLES[kind])

    def interrupt(state, path):
        if "checkpoint-5" in str(path):
            raise KeyboardInterrupt
        store(state, path)

    monkeypatch.setattr("harness.methods._shared.lora.training.CHECKPOINT_SECONDS", 0)
    with opened(tiny_model, cache=tmp_path / "resumed") as lm:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(torch, "save", interrupt)
            Tuned(epochs=2).tune(lm, kind, EXAMPLES[kind])
        report = resumed.tune(lm, kind, EXAMPLES[kind])
    assert [len(trainer.batches) for trainer in trainers] == [6, 5, 2]
    np.testing.assert_equal(resumed.adapter, whole.adapter)
    assert report | {"train_seconds": 0} == expected | {"train_seconds": 0}
    assert files(tmp_path / "resumed") == ["adapter.safetensors"]


def test_an_adapter_is_reused_until_its_data_or_settings_change(tiny_lm, trainers, capsys):
    first, again, examples = Tuned(max_steps=2), Tuned(max_steps=2, tau=0.9), EXAMPLES["SFT"]
    assert first.tune(tiny_lm, "SFT", examples) == again.tune(tiny_lm, "SFT", examples)
    np.testing.assert_equal(again.adapter, first.adapter)
    assert len(trainers) == 1
    first.tune(tiny_lm, "SFT", examples[1:])
    Tuned(max_steps=2, learning_rate=0.02).tune(tiny_lm, "SFT", examples)
    assert len(trainers) == 3
    out, err = capsys.readouterr()
    assert not out and "2/2" in err


def flip(file, place, bit):
    content = bytearray(file.read_bytes())
    content[content.index(place) if isinstance(place, bytes) else place] ^= bit
    file.write_bytes(content)


def without_checksum(file):
    """As the first release wrote it."""
    with safe_open(file, "numpy") as stored:
        metadata = {key: stored.metadata()[key] for key in ("format", "report")}
    file.write_bytes(save(load(file.read_bytes()), metadata))


# The file ends in a little-endian float32, so its last byte holds the exponent's top bit.
DAMAGE = {
    "cut": lambda file: file.write_bytes(file.read_bytes()[:-9]),
    "a vast weight": lambda file: flip(file, -1, 0x40),
    "a name": lambda file: flip(file, b"q_proj.A", 1),
    "the report": lambda file: flip(file, b"steps", 1),
    "the last digit of a weight": lambda file: flip(file, -4, 1),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("released", [False, True])
def test_damage_to_an_adapter_is_noticed(released, damage, tmp_path):
    file, report = tmp_path / "adapter.safetensors", {"steps": 2, "too_long": 0}
    adapter = {f"q_proj.{side}": np.full((2, 3), 0.02, np.float32) for side in "AB"}
    write_adapter(file, adapter, report)
    if released:
        without_checksum(file)
    np.testing.assert_equal(read_adapter(file), (adapter, report))
    DAMAGE[damage](file)
    unseen = released and damage == "the last digit of a weight"
    assert (read_adapter(file) is not None) == unseen


def test_a_damaged_adapter_is_trained_again_with_a_warning(tiny_model, tmp_path, trainers, caplog):
    first, again = Tuned(max_steps=2), Tuned(max_steps=2)
    with opened(tiny_model, cache=tmp_path) as lm:
        first.tune(lm, "SFT", EXAMPLES["SFT"])
        DAMAGE["a vast weight"](next(tmp_path.rglob("adapter.safetensors")))
        for _ in range(2):
            again.tune(lm, "SFT", EXAMPLES["SFT"])
    np.testing.assert_equal(again.adapter, first.adapter)
    assert (caplog.text.count("adapter.safetensors is damaged"), len(trainers)) == (1, 2)


def test_a_damaged_checkpoint_is_not_resumed(tiny_model, tmp_path, monkeypatch, trainers, caplog):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("harness.methods._shared.lora.training.CHECKPOINT_SECONDS", 0)
    with opened(tiny_model, cache=tmp_path) as lm:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(lora, "write_adapter", interrupt)
            Tuned().tune(lm, "SFT", EXAMPLES["SFT"])
        flip(next(tmp_path.rglob("adapter_model.safetensors")), -1, 0x40)
        Tuned().tune(lm, "SFT", EXAMPLES["SFT"])
    assert [len(trainer.batches) for trainer in trainers] == [3, 3]
    assert "whole-2 is damaged" in caplog.text


@pytest.fixture
def models(monkeypatch):
    """`alive` has the models not yet freed, and `before` their number as each was loaded. gc never helps."""
    from transformers import AutoModelForCausalLM

    seen, open_model = (
        SimpleNamespace(alive=weakref.WeakSet(), before=[]),
        AutoModelForCausalLM.from_pretrained,
    )

    def counted(*args, **options):
        seen.before.append(len(seen.alive))
        loaded = open_model(*args, **options)
        seen.alive.add((loaded[0] if isinstance(loaded, tuple) else loaded).get_input_embeddings())
        return loaded

    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", counted)
    gc.disable()
    yield seen
    gc.enable()


@pytest.mark.parametrize("kind", ["SFT", "DPO"])
def test_one_model_is_alive_at_a_time_through_two_folds(kind, tiny_lm, models, monkeypatch):
    monkeypatch.setattr(lora, "KEPT_STATES", 0)
    tiny_lm.score([(Prompt("Why?"), "No")])
    for fold in (0, 1):
        method = Tuned(max_steps=1)
        method.tune(tiny_lm, kind, EXAMPLES[kind][fold:])
        assert not models.alive
        tiny_lm.adapted(method.adapter).score([(Prompt("Why?"), "No")])
    assert models.before == [0] * 5


def test_a_failed_training_says_what_to_do_and_its_error_holds_no_model(tiny_lm, models, monkeypatch):
    import torch

    def overflow(*_, **__):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(torch.Tensor, "backward", overflow)
    with pytest.raises(HarnessError, match=r"(?s)too little memory to train.*--device auto") as kept:
        Tuned().tune(tiny_lm, "SFT", EXAMPLES["SFT"])
    assert kept.value.__cause__.__traceback__ and models.before == [0] and not models.alive


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda model: model.model.layers[-1].to("meta"), "does not fit on the GPUs"),
        (lambda model: setattr(model, "hf_quantizer", SimpleNamespace(is_trainable=False)), "is quantised"),
    ],
)
def test_a_model_that_cannot_be_trained_is_refused(change, cause, tiny_lm, monkeypatch):
    model, tokenizer = tiny_lm.trainable()
    change(model)
    monkeypatch.setattr(tiny_lm, "trainable", lambda: (model, tokenizer))
    with pytest.raises(HarnessError, match=cause):
        Tuned().tune(tiny_lm, "SFT", EXAMPLES["SFT"])


@pytest.mark.filterwarnings("error:`gradient_checkpointing`")
def test_recomputed_activations_teach_the_same(tiny_model, tmp_path, monkeypatch, trainers):
    kept, recomputed = Tuned(), Tuned()
    # Sharing the rows' beginnings changes the rounding, and recomputing must do without it.
    for method, name, value in ((kept, "share_beginnings", lambda _: None), (recomputed, "KEPT_STATES", 0)):
        with monkeypatch.context() as patch, opened(tiny_model, cache=tmp_path / name) as lm:
            patch.setattr(lora, name, value)
            method.tune(lm, "SFT", EXAMPLES["SFT"])
    assert [trainer.args.gradient_checkpointing for trainer in trainers] == [False, True]
    np.testing.assert_equal(recomputed.adapter, kept.adapter)


@pytest.mark.parametrize("kind", ["SFT", "DPO"])
def test_the_private_names_of_trl_still_exist(kind, tmp_path):
    import trl

    from harness.methods._shared.lora.trl_private import OnTokens

    overridden = [name for name, member in vars(OnTokens).items() if inspect.isfunction(member)]
    assert overridden and all(callable(getattr(getattr(trl, f"{kind}Trainer"), name)) for name in overridden)
    config = getattr(trl, f"{kind}Config")(tmp_path, use_cpu=True, bf16=False)
    config._setup_devices, config._n_gpu = "a device", 7
    assert (config.device, config.n_gpu) == ("a device", 7)


def test_the_head_of_a_spread_model_is_moved_to_the_device_that_takes_the_tokens():
    """With no second GPU to be had, "meta" stands for the first device and the CPU for the last."""
    from harness.methods._shared.lora.trl_private import pin_device

    model = tiny(tie_word_embeddings=False)
    model.get_input_embeddings().to("meta")
    pin_device(SimpleNamespace(n_gpu=2), model)
    assert model.lm_head.weight.is_meta
    assert not any(weight.is_meta for weight in model.model.layers.parameters())


def test_logits_are_worked_out_for_the_reply_alone(tiny_lm, monkeypatch):
    from trl.kernels import ChunkedLogProbFunction

    scored, apply = [], ChunkedLogProbFunction.apply
    monkeypatch.setattr(ChunkedLogProbFunction, "apply", lambda *a: scored.append(len(a[0])) or apply(*a))
    Tuned().tune(tiny_lm, "SFT", [TrainingExample(Prompt("Why? " * 40), ("Mars",))])
    assert scored == [len(small_tokenizer().encode("Mars<|im_end|>"))]


def test_the_step_cap_only_shortens_and_a_futile_training_is_announced(tiny_lm):
    report = Tuned(max_steps=100, learning_rate=5e-6).tune(tiny_lm, "SFT", EXAMPLES["SFT"])
    assert report["steps"] == 3
    assert "almost nothing" in report["warnings"][0]


def test_a_training_that_diverges_is_an_error_and_keeps_nothing(tiny_model, tmp_path):
    with opened(tiny_model, cache=tmp_path) as lm, pytest.raises(HarnessError, match="diverged"):
        Tuned(learning_rate=1e30).tune(lm, "SFT", EXAMPLES["SFT"])
    assert files(tmp_path) == []


def test_a_bfloat16_model_learns_a_float32_adapter(tiny_model):
    method = Tuned(epochs=3, batch_size=5)
    with opened(tiny_model, dtype="bfloat16") as lm:
        report = method.tune(lm, "DPO", PAIRS)
    assert report["last_margin"] > report["first_margin"] == 0
    assert all(array.dtype == np.float32 for array in method.adapter.values())


@pytest.mark.parametrize(
    "option", [{"lora_rank": 0}, {"learning_rate": 0}, {"max_steps": 0}, {"warmup_share": 2}, {"seed": -1}]
)
def test_an_option_out_of_range_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        Tuned(**option)


def test_the_methods_load_without_the_training_libraries():
    code = "import sys, harness.methods.cr_dpo, harness.methods.r_tuning; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "trl", "peft"} & set(loaded.split())
