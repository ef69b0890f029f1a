"""Each head's share of attention equals the sum of eager transformers' weights."""

import weakref

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from harness import Decoding, HarnessError, Intervention, Prompt, Span, load_task, open_backbone
from harness.backbone.backbone import Backbone
from harness.backbone.cache import Cache
from harness.backbone.cost import Meter
from harness.backbone.local import hardware, paged
from harness.backbone.local.paged import ARCHITECTURES
from tests.backbone.reference import Reference, assert_close
from tests.models import DEVICE, save_tiny
from tests.world import ROOT

PASSAGE = load_task("demo")[0].context
TEXT = f"Read this.\n{PASSAGE}\nWho?"
CONTEXT = (TEXT.index(PASSAGE), len(TEXT) - len("\nWho?"))
# The prompts share pages, one in the middle of its span, and the last reply is long.
CASES = [
    (TEXT, *CONTEXT, "It is Mars"),
    (TEXT, 0, 4, "a"),
    (f"{TEXT[:50]} or not, and why?", 11, 57, "Because"),
    ("Who wrote Emma?", 0, 15, " ".join([PASSAGE] * 2)),
]
PAIRS = [(Span(Prompt(text), start, end), reply) for text, start, end, reply in CASES]


@torch.no_grad()
def read_weights(plain, text, start, end, reply):
    """The weights [reply token, layer, head, key], and which keys are the span's and the reply's."""
    rendered = plain.tokenizer.decode(plain.encode(text))
    encoding = plain.tokenizer(rendered, add_special_tokens=False, return_offsets_mapping=True)
    tokens = plain.tokenizer.encode(reply, add_special_tokens=False)
    plain.model.set_attn_implementation("eager")
    layers = plain.model(torch.tensor([encoding["input_ids"] + tokens]), output_attentions=True).attentions
    weights = torch.cat(layers)[:, :, -len(tokens) - 1 : -1].permute(2, 0, 1, 3).numpy()
    starts, ends = np.transpose(encoding["offset_mapping"]) - rendered.index(text)
    span = np.flatnonzero((ends > start) & (starts < end))
    return weights, span, np.arange((starts < len(text)).sum(), weights.shape[-1])


def assert_eager(lm, plain):
    for case, *ours in zip(CASES, lm.attention(PAIRS), lm.attention(PAIRS, on="reply"), strict=True):
        weights, *regions = read_weights(plain, *case)
        assert_close(ours, [weights[..., region].sum(-1) for region in regions])


@pytest.mark.parametrize("model_type", sorted(ARCHITECTURES))
def test_shares_are_those_of_eager_attention(tmp_path, model_type):
    with open_backbone(str(save_tiny(tmp_path, model_type)), dtype="float32", device=DEVICE) as lm:
        assert_eager(lm, Reference(tmp_path))


@pytest.mark.parametrize(
    ("model_type", "changes"), [("gemma3", {"sliding_window": 64}), ("gemma2", {}), ("qwen3_5_text", {})]
)
def test_the_general_path_gives_them_too(tmp_path, model_type, changes):
    with open_backbone(str(save_tiny(tmp_path, model_type, **changes)), dtype="float32", device=DEVICE) as lm:
        assert_eager(lm, Reference(tmp_path))


def test_a_model_without_attention_says_so(tmp_path):
    with (
        open_backbone(str(save_tiny(tmp_path, "mamba"))) as lm,
        pytest.raises(HarnessError, match="no attention"),
    ):
        lm.attention(PAIRS[1:2])


@pytest.fixture
def small_passes(monkeypatch):
    """A piece has 200 tokens, so that short prompts are read as long ones are."""
    monkeypatch.setattr(hardware, "choose_budget", lambda *_: hardware.Budget(200, 8, 2**30))
    monkeypatch.setattr(paged, "EXCESS", 0)


class Peak(TorchDispatchMode):
    """The most bytes that the tensors made in this block hold at one time."""

    def __init__(self):
        super().__init__()
        self.alive, self.bytes = weakref.WeakKeyDictionary(), 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and not result.is_mkldnn and result.nbytes > 2**12:
            self.alive[result.untyped_storage()] = result.untyped_storage().nbytes()
            self.bytes = max(self.bytes, sum(self.alive.values()))
        return result


@pytest.mark.parametrize("changes", [{}, {"sliding_window": 64}], ids=["fast", "general"])
def test_memory_grows_no_faster_than_the_length(tmp_path, small_passes, changes):
    folder = save_tiny(tmp_path, "mistral", num_hidden_layers=1, **changes)
    peaks = []
    with open_backbone(str(folder), dtype="float32", device="cpu") as lm:
        for length in (700, 2800):
            with Peak() as peak:
                lm.attention([(Span(Prompt("~" * length)), "~" * (length // 5))])
            peaks.append(peak.bytes)
    assert peaks[1] < 6 * peaks[0]  # four times the length, whose square would give 16


def test_prompts_that_are_read_in_pieces_give_the_same(tiny_model, tiny_lm, small_passes):
    plain = Reference(tiny_model)
    assert_eager(tiny_lm, plain)
    texts = [f"{TEXT} {PASSAGE * 4} {end}" for end in ("Who?", "Why not?")]
    for text, reply in zip(texts, tiny_lm.generate(list(map(Prompt, texts)), Decoding(2)), strict=True):
        assert_close(
            reply.logprobs, plain.logprobs(plain.encode(text), plain.generate(plain.encode(text), 2))
        )


def test_a_mean_is_over_the_tokens_that_a_position_sees(tiny_model, tiny_lm):
    weights, span, reply = read_weights(Reference(tiny_model), *CASES[0])
    tiny_lm.attention(PAIRS[:1])
    assert_close(tiny_lm.attention(PAIRS[:1], mean=True), [weights[..., span].mean(-1)])
    so_far = [row[..., reply[: t - len(weights)]].mean(-1) for t, row in enumerate(weights)]
    assert_close(tiny_lm.attention(PAIRS[:1], on="reply", mean=True), [so_far])


def test_both_shares_are_computed_and_counted_once(tiny_model, local_backend, monkeypatch):
    backend, meter, cache = local_backend(tiny_model), Meter(), Cache()
    first = Backbone(backend, cache).attention(PAIRS[:1])
    cache.close()
    monkeypatch.setattr(backend, "run", None)
    lm = Backbone(backend, cache := Cache(), meter=meter)
    assert np.array_equal(lm.attention(PAIRS[:1] * 2), first * 2)
    lm.attention(PAIRS[:1], on="reply")
    cache.close()
    assert meter.tokens_read == len(backend.encode(Prompt(TEXT))) + len(first[0]) - 1


def test_an_intervention_changes_the_shares_as_it_changes_the_model(tiny_model, tiny_lm):
    class Halve(Intervention):
        def attach(self, model, blocks):
            yield blocks[1].self_attn.q_proj.register_forward_hook(lambda _, inputs, output: output / 2)

    plain = Reference(tiny_model)
    assert_eager(tiny_lm, plain)
    list(Halve().attach(plain.model, plain.model.model.layers))
    assert_eager(tiny_lm.intervened(Halve()), plain)


def test_an_empty_reply_has_no_rows_and_a_wrong_region_is_named(tiny_lm):
    assert tiny_lm.attention([]) == []
    assert tiny_lm.attention([(Span(Prompt("Who?")), "")])[0].shape == (0, 4, 4)
    with pytest.raises(HarnessError, match='unknown region "replies"'):
        tiny_lm.attention(PAIRS, on="replies")


def test_the_manuals_example_scales_one_head(tiny_model, tiny_lm):
    section = (ROOT / "docs/extending.md").read_text("utf-8").partition("## Attention")[2]
    source = section.partition("```python")[2].partition("```")[0]
    exec(source.replace('"smollm2-135m"', repr(str(tiny_model))), names := {})
    plain = Reference(tiny_model)
    plain.model.model.layers[1].self_attn.o_proj.weight.data[:, 16:24] = 0
    pruned = tiny_lm.intervened(names["ScaleHead"](layer=2, head=2, factor=0))
    reply = plain.tokenizer.encode("It is Mars", add_special_tokens=False)
    assert_close(pruned.score([(Prompt(TEXT), "It is Mars")]), [plain.logprobs(plain.encode(TEXT), reply)])
