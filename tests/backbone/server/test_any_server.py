"""What the backend needs of a real server. These tests run only if HARNESS_TEST_SERVER holds its URL.

HARNESS_TEST_BACKBONE names the weights that it serves, in float32, and adds the comparisons with them.
"""

import os
from contextlib import closing
from dataclasses import replace

import pytest

from harness import Decoding, Prompt, load_task, open_backbone
from harness.backbone.requests import Generate
from harness.backbone.server import open_server

URL, BACKBONE = os.environ.get("HARNESS_TEST_SERVER"), os.environ.get("HARNESS_TEST_BACKBONE")
pytestmark = pytest.mark.skipif(not URL, reason="HARNESS_TEST_SERVER is not set")

STORY = Prompt("Begin a story about a fox.")
LIST = Prompt("List three colours, one on each line.")
SAMPLING = Decoding(12, temperature=0.9, repetition_penalty=1.05)


@pytest.fixture(autouse=True)
def settings():
    """The key and the model's name come from the environment, as in a run."""


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    with closing(
        open_server(URL, "the served model", None, cache=tmp_path_factory.mktemp("cache"))
    ) as opened:
        yield opened


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """The backbone on the server, and the same one here."""
    if not BACKBONE:
        pytest.skip("HARNESS_TEST_BACKBONE is not set")
    flags = {"dtype": "float32", "cache": tmp_path_factory.mktemp("cache")}
    with open_backbone(BACKBONE, server=URL, **flags) as there, open_backbone(BACKBONE, **flags) as here:
        yield there, here


def ask(backend, prompt, *decodings):
    """The responses to one batch, with no cache."""
    batches = backend.run([Generate(prompt, decoding) for decoding in decodings], None)
    return [response for _, response in sorted(pair for batch in batches for pair in batch)]


def test_a_reply_ends_at_its_limit_of_tokens(backend):
    (reply,) = ask(backend, STORY, Decoding(5))
    assert reply.text and reply.cut_off and reply.written == 5 and reply.read > 5
    assert len(reply.logprobs) == 5 * ("logprobs" in backend.card.capabilities)


def test_a_short_answer_is_the_first_line_of_the_long_one(backend):
    (long,), (short,) = (ask(backend, LIST, Decoding(48, first_line)) for first_line in (False, True))
    assert "\n" in long.text, "this model wrote one line, so nothing can be told"
    assert (short.text, short.cut_off) == (long.text.partition("\n")[0].strip(), False)
    assert short.logprobs == pytest.approx(long.logprobs[: len(short.logprobs)], abs=0.1)
    assert short.written < long.written


def test_samples_differ_and_each_repeats_alone_under_its_seed(backend):
    decodings = [replace(SAMPLING, seed=seed) for seed in range(3)]
    together = ask(backend, STORY, *decodings)
    assert len({reply.text for reply in together}) > 1
    for reply, decoding in zip(together, decodings, strict=True):
        (alone,) = ask(backend, STORY, decoding)
        assert (alone.text, alone.read, alone.written) == (reply.text, reply.read, reply.written)


def test_logprobs_do_not_depend_on_the_sampler(backend):
    if "logprobs" not in backend.card.capabilities:
        pytest.skip("the server gives no raw log-probabilities")
    (greedy,), (cold,) = (
        ask(backend, STORY, d) for d in (Decoding(1), Decoding(1, temperature=0.5, top_p=1e-3))
    )
    assert cold.logprobs == pytest.approx(greedy.logprobs, abs=0.1)


@pytest.mark.parametrize("decoding", [None, Decoding(16, repetition_penalty=1.3)], ids=["answer", "penalty"])
def test_replies_are_those_of_the_weights(both, decoding):
    prompts = [LIST, *(both[0].prompt(side, i.query) for i in load_task("demo")[:4] for side in ("pk", "ck"))]
    for there, here in zip(*(lm.generate(prompts, decoding) for lm in both), strict=True):
        assert (there.text, there.cut_off) == (here.text, here.cut_off)
        assert there.logprobs == pytest.approx(here.logprobs, abs=1e-3)


def test_scores_are_those_of_the_weights(both):
    (there,), (here,) = (lm.score([(STORY, "Once there was a fox.")]) for lm in both)
    assert there == pytest.approx(here, abs=1e-3)
