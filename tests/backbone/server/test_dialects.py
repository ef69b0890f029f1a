"""Against mocks of Ollama, SGLang and vLLM, each of which keeps the rules in that server's source."""

import json
import math
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest

from harness import Decoding, HarnessError, Prompt, run
from harness.backbone.requests import Generate
from harness.backbone.server import open_server
from harness.backbone.server.chat import EXTENSIONS
from tests.scripted import ScriptedBackend
from tests.scripted_server import NAME, Answer, completion, echo, prompt_of, texts

SAMPLING = Decoding(20, temperature=0.9, top_k=5, repetition_penalty=1.05)
LATER = {"stop", "presence_penalty", "frequency_penalty"}


def left_out(server):
    """What a server's cache keys hold of how it is asked."""
    with closing(open_server(server.url, NAME, None)) as backend:
        return json.loads(backend.identify(Prompt("a"), True))[1]


# Ollama


def thinks_unless_told(body):
    quiet = body.get("reasoning_effort") == "none"
    answer = (
        echo(body) if quiet else completion("", ending="length", written=body["max_tokens"], reasoning="Hm")
    )
    return Answer(answer.body | {"system_fingerprint": "fp_ollama"})


@pytest.fixture
def ollama(serve):
    """Its model thinks by default, and its window is 50 characters."""

    def chat(body):
        server.asked.append(body)
        text = prompt_of(body)
        if len(text) > 50 and not body.get("truncate", True):
            return Answer({"error": "the input length exceeds the context length"}, 400)
        message = (
            {"content": "", "thinking": "Hm"} if body.get("think", True) else {"content": text[-50:].upper()}
        )
        logprobs = [{"token": message["content"], "logprob": -0.25}]
        return Answer({"message": message, "done_reason": "stop", "logprobs": logprobs, "eval_count": 2})

    server = serve(thinks_unless_told, probe=thinks_unless_told)
    server.routes["/api/chat"] = chat
    return server


def test_ollama_does_not_think_and_gets_every_setting(ollama, connect):
    (reply,) = connect(ollama).generate([Prompt("a")], SAMPLING)
    assert (reply.text, reply.logprobs) == ("A", (-0.25,))
    wanted = {
        "num_predict": 20,
        "temperature": 0.9,
        "top_p": 1,
        "top_k": 5,
        "min_p": 0,
        "repeat_penalty": 1.05,
    }
    assert ollama.asked[-1]["options"].items() >= wanted.items()
    assert left_out(ollama) != []  # the first release's replies were written with Ollama's own settings


def test_ollama_may_not_shorten_a_prompt(ollama, connect):
    with pytest.raises(HarnessError, match=r"Why\?.*exceeds the context length"):
        texts(connect(ollama), "long " * 20 + "\nQuestion: Why?")


def test_ollama_behind_a_proxy_is_told_not_to_think_and_warned_of(ollama, connect, caplog):
    del ollama.routes["/api/chat"]
    assert texts(connect(ollama), "a") == ["A"]
    assert "may ignore settings and shorten long prompts" in caplog.text


def test_a_model_that_must_reason_is_still_used(serve, connect, caplog):
    def gate(body):
        return "reasoning_effort" in body and Answer("Harmony does not support reasoning_effort='none'", 400)

    assert texts(connect(serve(gate=gate, probe=completion("Odd.", reasoning="Hm"))), "a") == ["A"]
    assert "cannot be kept from reasoning" in caplog.text


# OpenAI


def hides_reasoning(body):
    quiet = body.get("reasoning_effort") == "none"
    answer = echo(body) if quiet else completion("", [], "length", body["max_tokens"])
    answer.body["usage"]["completion_tokens_details"] = {
        "reasoning_tokens": 0 if quiet else body["max_tokens"]
    }
    return answer


def test_hidden_reasoning_is_switched_off(serve, connect):
    (reply,) = connect(serve(hides_reasoning, probe=hides_reasoning)).generate([Prompt("a")])
    assert (reply.text, reply.logprobs) == ("A", (-0.5,))


def test_hidden_reasoning_that_cannot_be_switched_off_is_warned_of_and_keeps_its_keys(serve, caplog):
    server = serve(gate=lambda body: "reasoning_effort" in body and Answer("", 400), probe=hides_reasoning)
    assert left_out(server) == ["logprobs"]
    assert "cannot be kept from reasoning" in caplog.text


@pytest.mark.parametrize("refused", [set(), EXTENSIONS])
def test_a_model_that_takes_a_temperature_only_without_reasoning_is_used(serve, connect, refused):
    def gate(body):
        if strange := sorted(body.keys() & refused):
            return Answer(f"Unknown parameter: {strange[0]}", 400)
        return body.get("reasoning_effort") != "none" and Answer("Unsupported value: 'temperature'", 400)

    server = serve(gate=gate)
    assert texts(connect(server), "a") == ["A"]
    assert left_out(server) == [*sorted(refused), "no effort"]


# Servers that refuse a field or a value


def test_sglang_gets_its_own_top_k_for_no_limit(serve, connect):
    def gate(body):
        return body.get("top_k") == 0 and Answer("top_k must be -1 (disable) or at least 1, got 0.", 400)

    server = serve(gate=gate)
    lm = connect(server)
    lm.generate([Prompt("a")], SAMPLING)
    lm.generate([Prompt("a")], Decoding(temperature=0.9))
    assert [body["top_k"] for body in server.asked] == [5, -1]


@pytest.mark.parametrize(
    ("field", "complaint"),
    [
        ("chat_template_kwargs", "chat_template is not supported for Mistral tokenizers."),
        ("min_p", "Bad request."),
        ("repeat_last_n", f"One of these is wrong: {sorted(EXTENSIONS)}"),
    ],
    ids=["vllm with a mistral tokenizer", "none named", "all named"],
)
def test_one_refused_field_costs_no_other(serve, connect, field, complaint):
    server = serve(gate=lambda body: field in body and Answer(complaint, 400))
    texts(connect(server), "a")
    assert EXTENSIONS - server.asked[0].keys() == {field}


@pytest.mark.parametrize("refused", [EXTENSIONS, {"min_p", "seed"}, {"logprobs"}])
def test_a_server_that_names_what_it_refuses_has_the_keys_of_the_first_release(serve, refused):
    def gate(body):
        return (strange := sorted(body.keys() & refused)) and Answer(f"Unknown parameter: {strange[0]}", 400)

    assert left_out(serve(gate=gate)) == sorted(refused)


@pytest.mark.parametrize(
    ("refused", "status"),
    [
        ({"stop"}, 400),
        ({"stop"}, 500),
        ({"presence_penalty"}, 400),
        ({"frequency_penalty"}, 422),
        (LATER, 400),
    ],
)
def test_a_refused_penalty_or_stop_text_costs_no_other_field_and_changes_no_key(
    serve, connect, refused, status
):
    server = serve(gate=lambda body: body.keys() & refused and Answer("Bad request.", status))
    assert texts(connect(server), "a") == ["A"]
    assert (LATER | EXTENSIONS) - server.asked[0].keys() == refused
    assert left_out(server) == []


# Samples from vLLM


def draw(step):
    """A script whose choice k has the seed `seed + step * k`. The seed decides its text and its length."""

    def script(body):
        if body.get("n", 1) > 1 and not body["temperature"]:
            return Answer("n must be 1 when using greedy sampling", 400)
        seeds = [body["seed"] + step * k for k in range(body.get("n", 1))]
        singles = [
            completion(str(s), [(str(s), -1), *[("", -2)] * (s % 10)], written=1 + s % 10).body for s in seeds
        ]
        choices = [single["choices"][0] | {"index": k} for k, single in enumerate(singles)]
        written = sum(single["usage"]["completion_tokens"] for single in singles)
        return Answer({"choices": choices[::-1], "usage": {"prompt_tokens": 7, "completion_tokens": written}})

    return script


def serve_samples(serve, script, owner="vllm"):
    return serve(script, probe=script, models=[{"id": NAME, "owned_by": owner}])


def sample(server, seeds, temperature=0.9):
    """The responses to two prompts under these seeds, with no cache."""
    requests = [Generate(Prompt(p), Decoding(temperature=temperature, seed=s)) for p in "ab" for s in seeds]
    with closing(open_server(server.url, NAME, None)) as backend:
        found = dict(pair for batch in backend.run(requests, None) for pair in batch)
    return [found[index] for index in range(len(requests))]


@pytest.mark.parametrize(
    ("seeds", "temperature", "sizes"),
    [([0, 1, 2], 0.9, [3]), ([1, 2, 4], 0.9, [1, 2]), (range(18), 0.9, [2, 16]), ([0, 1], 0, [1, 1])],
)
def test_vllm_writes_together_the_samples_that_it_would_write_alone(serve, seeds, temperature, sizes):
    server = serve_samples(serve, draw(1))
    together = sample(server, seeds, temperature)
    assert sorted(body.get("n", 1) for body in server.asked if prompt_of(body) == "a") == sizes
    single = serve_samples(serve, lambda body: Answer("", 400) if "n" in body else draw(1)(body))
    assert together == sample(single, seeds, temperature)
    assert len({response.text for response in together}) == 2 * len(seeds)


@pytest.mark.parametrize(
    "script",
    [draw(0), draw(7), lambda body: draw(1)(body | {"n": 1})],
    ids=["one seed for all", "other seeds", "n is ignored"],
)
def test_samples_that_would_change_are_not_asked_for_together(serve, script):
    server = serve_samples(serve, script)
    sample(server, [0, 1])
    assert [body.get("n", 1) for body in server.asked] == [1] * 4


def test_other_servers_get_the_seeds_of_the_first_release(serve):
    first, second, *_ = sample(serve_samples(serve, draw(1), "llamacpp"), [0, 1])
    assert [first.text, second.text] == ["180245482", "1390605548"]
    assert sample(serve_samples(serve, draw(1)), [0])[0] == first


# Scores from vLLM


def chance(before, token):
    return -((before + token) % 7 + 1) / 10


@pytest.fixture
def vllm(serve):
    """A character is a token, and its log-probability depends on the one before it."""

    def tokenize(body):
        if "messages" in body:
            thinking = body.get("chat_template_kwargs", {}).get("enable_thinking", True)
            text = "^" + "|".join(m["content"] for m in body["messages"]) + ("~" if thinking else ">")
        else:
            text = ("^" if body.get("add_special_tokens", True) else "") + body["prompt"]
        return Answer({"count": len(text), "max_model_len": 4096, "tokens": list(map(ord, text))})

    def complete(body):
        tokens = body["prompt"]
        server.read.append("".join(map(chr, tokens)))
        places = [None, *({b: {"logprob": chance(a, b), "rank": 2}} for a, b in pairwise(tokens))]
        asked = body.get("prompt_logprobs") is not None
        return Answer({"choices": [{"text": ".", "prompt_logprobs": places if asked else None}]})

    server = serve(lambda body: completion("Paris"), models=[{"id": NAME, "owned_by": "vllm"}])
    server.routes |= {"/tokenize": tokenize, "/v1/completions": complete}
    server.read = []
    return server


def expected(text):
    return tuple(chance(ord(a), ord(b)) for a, b in pairwise(text))


def test_vllm_scores_the_start_of_a_reply(vllm, connect):
    chat, bare = Prompt("c</s>", shots=(("a", "b"),)), Prompt("d", chat=False)
    scores = connect(vllm).score([(chat, "True"), (chat, "No"), (bare, "No"), (chat, "")])
    assert scores == [expected(">True"), expected(">No"), expected("dNo"), ()]
    assert {"^a|b|c<\u200b/s>>True", "^dNo"} <= set(vllm.read)


@pytest.mark.parametrize("weights", [None, ScriptedBackend(str)], ids=["no weights", "local weights"])
def test_new_weights_score_again(vllm, connect, weights):
    for root in ("first", "first", "second"):
        vllm.models = Answer({"data": [{"id": NAME, "owned_by": "vllm", "root": root}]})
        connect(vllm, weights).score([(Prompt("a"), "No")])
    assert vllm.read.count("^a>No") == 2


def test_p_true_needs_no_weights_beside_vllm(vllm):
    row, *_ = run("p-true", "demo", backbone=NAME, server=vllm.url, limit=2)
    assert row["method"] == "p-true"
    assert sum(text.endswith(("False.>True", "False.>False")) for text in vllm.read) >= 8


def test_weights_beside_vllm_score_only_with_an_adapter(vllm, connect):
    weights, pairs = ScriptedBackend(lambda prompt: ""), [(Prompt("a"), "No")]
    lm = connect(vllm, weights)
    assert lm.score(pairs) == [expected(">No")]
    assert weights.requests == []
    assert lm.adapted({"x.A": np.ones(1, np.float32)}).score(pairs) == [(math.log(0.5),)]
    del vllm.routes["/tokenize"]
    assert connect(vllm, weights).score(pairs) == [(math.log(0.5),)]  # and not vLLM's, from the cache


@pytest.mark.parametrize(
    "route",
    [
        {"/tokenize": lambda body: Answer("", 502)},
        {"/v1/completions": lambda body: Answer({"choices": [{"prompt_logprobs": None}]})},
        {"/v1/chat/completions": lambda body: completion("<think>Hm</think>Odd.")},
    ],
    ids=["no tokens", "no prompt_logprobs", "reasons first"],
)
def test_a_server_that_cannot_score_a_reply_is_not_asked_to(vllm, connect, route):
    vllm.routes |= route
    assert connect(vllm).card.capabilities == {"logprobs"}
