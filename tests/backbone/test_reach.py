"""Models beyond the small dense ones: other architectures, several devices, and quantised weights."""

import json
import logging
import weakref

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, PreTrainedModel

from harness import Decoding, Prompt, open_backbone
from harness.backbone.checkpoint import find
from harness.backbone.local import hardware
from harness.backbone.local.backend import LocalBackend
from tests.backbone.reference import Reference, assert_close
from tests.models import DEVICE, save_tiny

PROMPTS = [Prompt("Who? " * n) for n in range(1, 7)]


def assert_plain(lm, folder):
    plain = Reference(folder)
    for prompt, reply in zip(PROMPTS, lm.generate(PROMPTS, Decoding(4)), strict=True):
        tokens = plain.encode(prompt.text)
        assert_close(reply.logprobs, plain.logprobs(tokens, plain.generate(tokens, 4)))


@pytest.mark.parametrize(
    ("model_type", "changes", "notice", "most_passes"),
    [
        ("mixtral", {}, None, 4),
        ("gemma3", {}, None, 4),
        ("gemma3", {"sliding_window": 16}, "more slowly past 16 tokens: in padded batches", 8),
        ("gemma2", {}, "more slowly as a gemma2: in padded batches", 8),
        ("mistral3", {}, "more slowly as a mistral3: in padded batches", 8),
        ("qwen3_5_text", {}, "in padded batches", 8),
        ("rwkv", {}, "one sequence at a time, since padding would change it", 28),
    ],
)
def test_a_model_is_batched_if_it_can_be_and_says_how(
    tmp_path, caplog, model_type, changes, notice, most_passes
):
    folder, passes = save_tiny(tmp_path, model_type, **changes), []

    def count(module, _):
        if isinstance(module, PreTrainedModel) and hasattr(module, "generate"):
            passes.append(module)

    caplog.set_level(logging.INFO, "harness")
    with open_backbone(str(folder), dtype="float32", device=DEVICE) as lm:
        with torch.nn.modules.module.register_module_forward_pre_hook(count):
            lm.generate(PROMPTS, Decoding(4))
        assert_plain(lm, folder)
    assert 0 < len(passes) <= most_passes  # of which four try out the padding
    assert caplog.text.count(notice or "more slowly") == bool(notice)


@pytest.mark.parametrize(("memory", "together"), [(2**30, 6), (300_000, 2)])
def test_gemma_past_its_window_writes_as_many_replies_together_as_memory_holds(
    tmp_path, monkeypatch, memory, together
):
    """A pass of 60 tokens holds one of these prompts, whose keys and values take about 100,000 bytes."""
    monkeypatch.setattr(hardware, "choose_budget", lambda *_: hardware.Budget(60, 512, memory))
    folder, shapes = save_tiny(tmp_path, "gemma3", sliding_window=16), []
    plain = Reference(folder)
    replies = [plain.generate(plain.encode(prompt.text), 6) for prompt in PROMPTS]
    stop = replies[2][2]
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": stop}))

    def note(module, inputs):
        if isinstance(module, torch.nn.Embedding):
            shapes.append(inputs[0].shape)

    with (
        open_backbone(str(folder), dtype="float32", device=DEVICE) as lm,
        torch.nn.modules.module.register_module_forward_pre_hook(note),
    ):
        ours = lm.generate(PROMPTS, Decoding(6))
    for prompt, reply, tokens in zip(PROMPTS, ours, replies, strict=True):
        tokens = tokens[: tokens.index(stop)] if stop in tokens else tokens
        assert_close(reply.logprobs, plain.logprobs(plain.encode(prompt.text), tokens))
    assert together <= max(rows for rows, _ in shapes) <= together + 1
    assert max(rows * columns for rows, columns in shapes) <= 60
    assert shapes[-1][0] < 6  # a reply that has ended leaves its batch


def test_a_model_is_spread_as_transformers_spreads_it(tiny_model, tmp_path, monkeypatch):
    """The second device here is the disk, whose layers accelerate moves as it does those of another GPU."""
    load, asked = AutoModelForCausalLM.from_pretrained, []
    near = ("model.embed_tokens", "model.rotary_emb", "model.layers.0", "model.layers.1", "model.norm")
    places = dict.fromkeys((*near, "lm_head"), DEVICE) | {"model.layers.2": "disk", "model.layers.3": "disk"}

    def spread(*arguments, **options):
        if options.get("device_map") == "auto":
            asked.append(1)
            options |= {"device_map": places, "offload_folder": tmp_path}
        return load(*arguments, **options)

    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", spread)
    with open_backbone(str(tiny_model), dtype="float32", device="auto") as lm:
        assert_plain(lm, tiny_model)
        assert torch.zeros(1, device=lm.card.device).item() == 0  # methods put their probes there
    assert asked == [1]


def test_quantised_weights_load_and_the_hardware_is_part_of_their_calls(tiny_model, tmp_path, monkeypatch):
    folder = save_tiny(tmp_path)
    tensors = load_file(folder / "model.safetensors")
    for name in [name for name in tensors if name.endswith("_proj.weight")]:
        tensors[f"{name}_scale_inv"] = torch.full([side // 16 for side in tensors[name].shape], 0.25)
        tensors[name] = (4 * tensors[name]).to(torch.float8_e4m3fn)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "fp8", "weight_block_size": [16, 16]}
    (folder / "config.json").write_text(json.dumps(config))
    with open_backbone(str(folder), dtype="float32", device="cpu") as lm:
        assert_plain(lm, folder)

    def identities():
        return [LocalBackend(find(str(f)), "cpu").identify(PROMPTS[0], True) for f in (folder, tiny_model)]

    here = identities()
    monkeypatch.setattr(hardware, "describe_device", lambda _: "cuda (9, 0)")
    assert [a == b for a, b in zip(here, identities(), strict=True)] == [False, True]


def test_a_trainable_copy_is_never_alive_beside_the_backbones_own(tiny_lm, monkeypatch):
    load, models, alive = AutoModelForCausalLM.from_pretrained, [], []

    def counted(*arguments, **options):
        alive.append(sum(model() is not None for model in models))
        model, report = load(*arguments, **options)
        models.append(weakref.ref(model))
        return model, report

    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", counted)
    tiny_lm.generate(PROMPTS[:1], Decoding(1))
    tiny_lm.trainable()
    tiny_lm.generate(PROMPTS[1:2], Decoding(1))
    assert alive == [0, 0, 0]


def test_the_private_operators_of_torch_still_exist():
    assert hasattr(torch.ops.mkldnn, "_reorder_linear_weight")
    assert hasattr(torch.ops.mkldnn, "_linear_pointwise")
