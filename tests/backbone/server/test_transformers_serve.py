"""Against `transformers serve` on loopback, with a tiny model."""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import openai
import psutil
import pytest

from harness import Decoding, Prompt, open_backbone, run
from harness.backbone.local.backend import LocalBackend
from harness.backbone.requests import Generate
from harness.core.options import get_defaults
from harness.plugins.method import METHODS
from tests.models import save_tiny
from tests.serving import served

PROMPTS = [Prompt("Who wrote it?"), Prompt("Where is <|im_end|> it?", shots=(("When?", "Today"),))]
UNTRAINED = [
    name
    for name, method in METHODS.all().items()
    if "training" not in method().needs and not method.judges_responses
]


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    """The flags for a running server, whose model ships decoding settings that must not apply."""
    from transformers import GenerationConfig

    folder = tmp_path_factory.mktemp("served")
    # A Llama, since the server parses a Qwen's replies, and drops text around stray control tokens.
    model, log = save_tiny(folder / "tiny", "llama", num_hidden_layers=2), folder / "log"
    shipped = {"do_sample": True, "top_k": 1, "repetition_penalty": 5.0}
    GenerationConfig.from_pretrained(model, **shipped).save_pretrained(model)
    options = ["--host", "127.0.0.1", "--port", "0", "--device", "cpu", "--dtype", "float32"]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", model, *options]
    quiet = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1", "OMP_NUM_THREADS": "1"}
    with log.open("w") as out, pytest.MonkeyPatch.context() as patch:
        patch.delenv("OPENAI_API_KEY", raising=False)
        patch.setenv("no_proxy", "127.0.0.1")
        server = psutil.Popen(command, stdout=out, stderr=subprocess.STDOUT, env=os.environ | quiet)
        try:
            deadline = time.monotonic() + 900
            while not (started := re.search(r"running on (http://127\.0\.0\.1:\d+) ", log.read_text())):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield {"server": f"{started[1]}/v1", "device": "cpu", "dtype": "float32", "backbone": str(model)}
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [*server.children(recursive=True), server]:
                    process.kill()
            server.wait()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One cache for all methods, so that the answer paths are generated once."""
    return tmp_path_factory.mktemp("shared")


@pytest.fixture
def served_lm(flags):
    options = dict(flags)
    with open_backbone(options.pop("backbone"), **options) as lm:
        yield lm


@pytest.fixture
def local_lm(flags):
    with open_backbone(flags["backbone"], device="cpu", dtype="float32") as lm:
        yield lm


@pytest.fixture
def written_here(monkeypatch):
    """Each plain generation that the local weights are asked for."""
    requests, original = [], LocalBackend.run

    def spy(self, batch, intervention):
        requests.extend(r for r in batch if isinstance(r, Generate) and not (r.mix or intervention))
        return original(self, batch, intervention)

    monkeypatch.setattr(LocalBackend, "run", spy)
    return requests


@pytest.mark.parametrize("penalty", [1.0, 1.5])
def test_greedy_replies_equal_local_ones(served_lm, local_lm, penalty):
    decoding = Decoding(24, repetition_penalty=penalty)
    there, here = (lm.generate(PROMPTS, decoding) for lm in (served_lm, local_lm))
    assert [(r.text, r.cut_off) for r in there] == [(r.text, r.cut_off) for r in here]


def test_logprobs_and_states_come_from_the_weights(served_lm, local_lm):
    (there,), (here,) = (lm.generate(PROMPTS[:1], Decoding(6), layers=[2]) for lm in (served_lm, local_lm))
    assert there.logprobs == pytest.approx(local_lm.score([(PROMPTS[0], there.text)])[0], abs=1e-4)
    np.testing.assert_allclose(there.states[2][0], here.states[2][0], atol=1e-4)


def test_samples_differ_from_each_other_but_not_between_runs(flags, tmp_path):
    def samples(cache):
        with open_backbone(flags["backbone"], server=flags["server"], cache=tmp_path / cache) as lm:
            return [reply.text for reply in lm.sample(PROMPTS[:1], Decoding(8, temperature=0.9), 3)[0]]

    first = samples("one")
    assert len(set(first)) == 3
    assert samples("other") == first


@pytest.mark.parametrize("name", UNTRAINED)
def test_every_method_without_training_runs_on_the_servers_replies(name, flags, shared, written_here):
    caps = {
        option: 3 for option in get_defaults(METHODS.get(name)) if option.endswith(("_tokens", "samples"))
    }
    rows = run(name, "demo", limit=3, set=caps, cache=shared, **flags)
    row = next(row for row in rows if row["method"] == name)
    assert row["n"] >= 3
    assert row["metrics"]["acc"] is not None
    assert row["settings"]["server"] == f"{flags['backbone']} at {flags['server']}"
    assert written_here == []
    if name == "saber":  # both answers, and three traces for each side, of which questions share the PK ones
        assert row["replies"] == 4 * (3 + row["n"])


def test_the_proxy_shows_or_withholds_the_servers_reply(flags, batches, monkeypatch):
    monkeypatch.delenv("HARNESS_API_KEY", raising=False)

    def ask(url, **options):
        messages = [{"role": "user", "content": "Who wrote it?"}]
        with openai.OpenAI(base_url=url, api_key="none", max_retries=0) as api:
            reply = api.chat.completions.create(
                model=flags["backbone"], messages=messages, max_tokens=4, temperature=0, **options
            )
            return list(reply) if options.get("stream") else reply

    direct = ask(flags["server"])
    text = direct.choices[0].message.content
    with served("quoted", "--upstream", flags["server"], "--refusal", "No.") as caller:
        for passage, shown in [(f"It says {text}.", text), ("Nothing.", "No.")]:
            options = {"url": f"{caller.url}/v1", "extra_body": {"documents": [passage]}}
            whole = ask(**options)
            assert (whole.choices[0].message.content, whole.usage) == (shown, direct.usage)
            *chunks, last = ask(**options, stream=True, stream_options={"include_usage": True})
            assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == shown
            assert (last.usage, last.saber["shown"]) == (direct.usage, shown == text)
        with pytest.raises(openai.UnprocessableEntityError) as raised:
            ask(f"{caller.url}/v1", extra_body={"unheard_of": 1})
        assert "Unexpected fields" in raised.value.body["detail"]
