"""Decoding rules, interventions and a second model, against plain transformers."""

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification

from harness import Backbone, Decoding, HarnessError, Intervention, LogitsRule, Prompt, Span, open_backbone
from harness.backbone.cache import Cache
from harness.backbone.checkpoint import find
from harness.backbone.cost import Meter
from harness.backbone.local.backend import LocalBackend
from harness.backbone.local.classifier import ClassifierBackend
from harness.backbone.requests import Classify
from tests.backbone.reference import Reference, assert_close
from tests.models import DEVICE, SHAPE, save, small_tokenizer
from tests.scripted import ScriptedBackend

PAIRS = [(Prompt("Mars is red. What is red?"), Prompt("What is red?")), (Prompt("Who?"), Prompt("Why not?"))]
VECTOR = np.random.default_rng(0).normal(size=32) * 5


class TakeTurns(LogitsRule):
    start: int = 0

    def __call__(self, first, second, state):
        for row in state:
            row["step"] = row.get("step", self.start - 1) + 1
        return torch.stack([(first, second)[row["step"] % 2][i] for i, row in enumerate(state)])


class Skip(Intervention):
    layer: int

    def attach(self, model, blocks):
        yield blocks[self.layer - 1].register_forward_hook(lambda _, inputs, output: inputs[0])


@pytest.fixture
def counted(tiny_model):
    """A backbone, its meter, and its cache, which counts the calls that were made."""
    cache, meter = Cache(), Meter()
    yield Backbone(LocalBackend(find(str(tiny_model)), DEVICE, "float32"), cache, meter=meter), meter, cache
    cache.close()


def test_a_rule_keeps_state_for_each_reply_and_is_cached_and_costed_by_its_options(tiny_model, counted):
    (lm, meter, cache), plain = counted, Reference(tiny_model)
    for start in (0, 1, 0):
        for pair, reply in zip(
            PAIRS, lm.mix(PAIRS, TakeTurns(start=start), decoding=Decoding(5)), strict=True
        ):
            tokens = []
            for step in range(start, start + 5):
                tokens.append(int(plain.logits(plain.encode(pair[step % 2].text) + tokens)[-1].argmax()))
            assert reply.text == plain.text(tokens)
    assert (cache.added, meter.tokens_written, meter.used) == (4, 20, {"TakeTurns"})


def test_a_rule_is_given_log_probabilities_and_a_bad_one_is_named(tiny_lm):
    class Broken(LogitsRule):
        how: str

        def __call__(self, first, second, state):
            assert_close(torch.cat([first, second]).exp().sum(1), np.ones(2 * len(state)))
            return {"nan": first * torch.nan, "none": first - torch.inf, "shape": first[0]}[self.how]

    for how in ("nan", "none", "shape"):
        with pytest.raises(HarnessError, match="the rule Broken gave"):
            tiny_lm.mix(PAIRS, Broken(how=how))
    for name in ("cad", Broken):
        with pytest.raises(HarnessError, match="is not a decoding rule"):
            tiny_lm.mix(PAIRS, name)


def test_an_edited_rule_is_another_rule_even_without_a_file(tiny_lm):
    source = "class Rule(LogitsRule):\n def __call__(self, first, second, state): return {}"
    replies = []
    for side in ("first", "second"):
        exec(source.format(side), names := {"LogitsRule": LogitsRule})
        replies.append(tiny_lm.mix(PAIRS, names["Rule"](), decoding=Decoding(3)))
    plain = [tiny_lm.generate(prompts, Decoding(3)) for prompts in zip(*PAIRS, strict=True)]
    assert [[r.text for r in each] for each in replies] == [[r.text for r in each] for each in plain]


def test_what_a_rule_has_learned_tells_its_calls_apart(tiny_lm):
    class Learned(LogitsRule):
        def __call__(self, first, second, state):
            return (first, second)[self.side]

    rule = Learned()
    for rule.side, prompts in enumerate(zip(*PAIRS, strict=True)):
        replies = tiny_lm.mix(PAIRS, rule, decoding=Decoding(3)), tiny_lm.generate(prompts, Decoding(3))
        assert [reply.text for reply in replies[0]] == [reply.text for reply in replies[1]]


def test_changing_an_intervention_or_an_adapter_later_changes_no_call(tiny_model, tiny_lm):
    plain, skip, pair = Reference(tiny_model), Skip(layer=2), (Prompt("Who?"), " So")
    tokens = plain.encode("Who?"), plain.tokenizer.encode(" So")
    a, b = np.ones((2, 32), np.float32), np.zeros((32, 2), np.float32)
    adapted = tiny_lm.adapted(
        {"model.layers.0.self_attn.o_proj.A": a, "model.layers.0.self_attn.o_proj.B": b}
    )
    skipping = tiny_lm.intervened(skip)
    skip.layer, b[:] = 3, 1
    assert_close(adapted.score([pair])[0], plain.logprobs(*tokens))
    plain.model.model.layers[1].register_forward_hook(lambda _, inputs, output: inputs[0])
    assert_close(skipping.score([pair])[0], plain.logprobs(*tokens))


def test_steering_adds_its_vector_at_every_position_and_stacks_with_other_interventions(tiny_model, counted):
    (lm, _, cache), plain, prompt = counted, Reference(tiny_model), PAIRS[0][0]
    tokens, blocks = plain.encode(prompt.text), plain.model.model.layers

    def check(model):
        (reply,) = model.generate([prompt], Decoding(5))
        assert_close(reply.logprobs, plain.logprobs(tokens, plain.generate(tokens, 5)))

    check(lm)
    blocks[1].register_forward_hook(lambda _, inputs, output: output + torch.tensor(VECTOR).float())
    check(lm.steered({2: VECTOR}))
    check(lm.steered({2: list(VECTOR)}))
    blocks[2].register_forward_hook(lambda _, inputs, output: inputs[0])
    check(lm.steered({2: VECTOR}).intervened(Skip(layer=3)))
    assert cache.added == 3


def test_a_hook_inside_the_last_block_sees_every_position(tiny_model, tiny_lm):
    class Echo(Intervention):
        def attach(self, model, blocks):
            yield blocks[-1].mlp.register_forward_hook(lambda _, inputs, output: output + inputs[0])

    plain = Reference(tiny_model)
    list(Echo().attach(plain.model, plain.model.model.layers))
    (ours,) = tiny_lm.intervened(Echo()).score([(Prompt("Who?"), " It is not Paris")])
    assert_close(ours, plain.logprobs(plain.encode("Who?"), plain.tokenizer.encode(" It is not Paris")))


@pytest.mark.parametrize(("vectors", "message"), [({9: VECTOR}, "no layer 9"), ({1: [1.0]}, "of 32 numbers")])
def test_a_bad_steering_vector_is_named(tiny_lm, vectors, message):
    with pytest.raises(HarnessError, match=message):
        tiny_lm.steered(vectors).generate([Prompt("Who?")])


def test_a_call_made_in_the_middle_of_an_adapted_one_is_the_base_models(tiny_model, tiny_lm):
    shapes = {"A": (2, 32), "B": (32, 2)}
    adapter = {f"model.layers.0.self_attn.o_proj.{n}": np.ones(s, np.float32) for n, s in shapes.items()}
    plain, spans = Reference(tiny_model), [Span(Prompt(f"{n} is a number. " * 60)) for n in range(4)]
    for changed in (tiny_lm.adapted(adapter), tiny_lm.steered({1: VECTOR})):
        for index, _, _ in changed.token_states(spans, 2):
            text = f"Why {index} {id(changed)}?"
            (ours,) = tiny_lm.score([(Prompt(text), " So")])
            assert_close(ours, plain.logprobs(plain.encode(text), plain.tokenizer.encode(" So")))


def test_work_on_the_trainable_copy_is_counted_also_by_a_run_that_finds_it_done(counted):
    (lm, meter, cache), later = counted, Meter()
    with lm.workspace("mine"):
        model, _ = lm.trainable()
        model(torch.ones(3, 7, dtype=torch.long, device=model.device))
    backend = ScriptedBackend(str)
    backend.card = lm.card
    for name in ("mine", "mine", "another"):
        with Backbone(backend, cache, meter=later).workspace(name):
            pass
    assert meter.tokens_trained == later.tokens_trained == 21


@pytest.mark.parametrize("labels", [["no", "maybe", "yes"], ["relevant"]])
def test_a_classifier_gives_the_probabilities_of_single_passes_once(tmp_path, counted, caplog, labels):
    (lm, meter, cache), tokenizer = counted, small_tokenizer()
    shape = SHAPE | {"max_position_embeddings": 64, "vocab_size": len(tokenizer)}
    config = AutoConfig.for_model("bert", id2label=dict(enumerate(labels)), **shape)
    model = AutoModelForSequenceClassification.from_config(config).eval()
    name, pairs = str(save(model, tmp_path)), [("Mars is red.", "It is."), ("Who wrote it, and when?", "No")]
    for pair, ours in zip(pairs * 2, lm.classify(name, pairs) + lm.classify(name, pairs), strict=True):
        logits = model(**tokenizer(*pair, return_tensors="pt")).logits[0].detach()
        assert list(ours) == labels
        assert_close(list(ours.values()), logits.softmax(0) if len(labels) > 1 else logits.sigmoid())
    assert (cache.added, meter.tokens_read) == (2, sum(len(tokenizer(*pair).input_ids) for pair in pairs))
    assert "cut" not in caplog.text
    lm.classify(name, [("long " * 100, "short")])
    assert "1 pairs were cut to the 64 tokens" in caplog.text
    assert (meter.replies, meter.cut_off) == (0, 0)


def test_a_pairs_chances_in_bfloat16_do_not_depend_on_the_pairs_beside_it(tmp_path):
    torch.manual_seed(0)
    shape = SHAPE | {"max_position_embeddings": 256, "vocab_size": len(small_tokenizer())}
    config = AutoConfig.for_model("bert", **shape)
    name = str(save(AutoModelForSequenceClassification.from_config(config), tmp_path))
    backend = ClassifierBackend(find(name), "cpu", "bfloat16")
    pairs = [Classify(Prompt("Mars is red. " * n, chat=False), "It is.") for n in range(1, 17)]
    together = {index: reply.logprobs for batch in backend.run(pairs, None) for index, reply in batch}
    for index, pair in enumerate(pairs):
        [[(_, alone)]] = backend.run([pair], None)
        assert alone.logprobs == together[index]


def test_a_language_model_is_refused_as_a_classifier(tiny_model):
    with open_backbone(str(tiny_model)) as lm, pytest.raises(HarnessError, match="not a sequence classifier"):
        lm.classify(str(tiny_model), [("a", "b")])
