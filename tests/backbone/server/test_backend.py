import asyncio
import json
import math
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback

import numpy as np
import pytest

from harness import Decoding, HarnessError, Prompt, Query, Span, open_backbone, run
from harness.backbone.checkpoint import ALIASES
from harness.backbone.requests import Attend, Generate, Read, Replay, Score
from harness.backbone.server import client, open_server
from harness.backbone.server.probe import choose_model
from harness.methods.cad import Contrast
from harness.methods.saber.features import CK_TRACE, PK_TRACE, Tracing, read_features
from harness.methods.saber.layers import Pair
from tests.scripted import ScriptedBackend, noise
from tests.scripted_server import (
    DROP,
    GARBAGE,
    HANG,
    KEY,
    NAME,
    TRICKLE,
    Answer,
    completion,
    echo,
    in_turn,
    prompt_of,
    texts,
)

SAMPLING = Decoding(20, temperature=0.9, repetition_penalty=1.05)
OPENAI_FIELDS = {"model", "messages", "max_completion_tokens", "temperature", "top_p", "seed", "logprobs"}
OPENAI_FIELDS |= {"presence_penalty", "frequency_penalty", "stop"}


def local(**options):
    return ScriptedBackend(lambda prompt: "from the weights", **options)


# Faults

PASSING = {
    "429": Answer("slow down", 429),
    "500": Answer("broken", 500),
    "dropped connection": DROP,
    "not http": GARBAGE,
    "cut in its body": Answer("{", headers={"Content-Length": "99"}),
    "broken compression": Answer("{}", headers={"Content-Encoding": "gzip"}),
    "empty body": Answer(""),
    "html": Answer("<html>"),
    "no choices": Answer({"choices": []}),
    "no content and no end": completion(None, ending=None),
    "aborted": completion("Par", ending="abort"),
    "logprobs gone": completion("Paris", tokens=[]),
}


@pytest.mark.parametrize("fault", PASSING.values(), ids=PASSING)
def test_a_passing_fault_is_retried(serve, connect, fault):
    server = serve(in_turn(fault, fault))
    assert texts(connect(server), "a") == ["A"]
    assert len(server.asked) == 3


@pytest.mark.parametrize(
    ("fault", "attempts", "message"),
    [
        (Answer("slow down", 429), 3, "answered 429: slow down.\n.*HARNESS_SERVER_CONCURRENCY"),
        (Answer("broken", 500), 3, "answered 500: broken"),
        (Answer(""), 3, r"unusable answer: \(empty\)"),
        (Answer("too long", 400), 1, "answered 400: too long"),
    ],
)
def test_a_lasting_fault_is_an_error_and_is_not_cached(serve, connect, monkeypatch, fault, attempts, message):
    monkeypatch.setenv("HARNESS_SERVER_RETRIES", "2")
    server = serve(lambda body: fault)
    lm = connect(server)
    with pytest.raises(HarnessError, match=message):
        texts(lm, "a")
    assert len(server.asked) == attempts
    server.script = echo
    assert texts(lm, "a") == ["A"]


@pytest.fixture
def pauses(monkeypatch):
    """Each pause that is asked for. None takes any time."""
    asked, sleep = [], asyncio.sleep
    monkeypatch.setattr(client, "FIRST_PAUSE", 1)
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: (seconds and asked.append(seconds)) or sleep(0))
    return asked


def test_pauses_double(serve, connect, pauses):
    assert texts(connect(serve(in_turn(*[Answer("", 500)] * 3))), "a") == ["A"]
    assert pauses == [pytest.approx(n, rel=0.25) for n in (1, 2, 4)]


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "86400"}, 60),
        ({"retry-after-ms": "250", "Retry-After": "7"}, 0.25),
        ({"retry-after-ms": "soon", "Retry-After": "7"}, 7),
        ({"Retry-After": "Sun, 09 Sep 2001 01:47:10 GMT"}, 30),
        ({"Retry-After": "Sun Sep  9 01:47:10 2001"}, 30),
        ({"Retry-After": "Sat, 08 Sep 2001 01:47:10 GMT"}, pytest.approx(1, rel=0.25)),
        ({"Retry-After": "Sun, 09 Sep 99999 01:47:10 GMT"}, pytest.approx(1, rel=0.25)),
        ({"Retry-After": "-3"}, pytest.approx(1, rel=0.25)),
    ],
)
def test_the_server_may_name_the_pause(serve, connect, pauses, monkeypatch, headers, seconds):
    lm = connect(serve(in_turn(Answer("", 429, headers))))
    monkeypatch.setattr(time, "time", lambda: 1e9)  # 01:46:40 on 9 September 2001
    assert texts(lm, "a") == ["A"]
    assert pauses == [seconds]


@pytest.mark.parametrize("hang", [HANG, TRICKLE], ids=["silent", "trickling"])
def test_a_hang_times_out_and_is_retried(serve, connect, caplog, hang, monkeypatch):
    monkeypatch.setenv("HARNESS_SERVER_TIMEOUT", "60")
    monkeypatch.setenv("HARNESS_SERVER_RETRIES", "1")
    lm, timeout = connect(serve(lambda body: hang)), asyncio.timeout
    # Time runs faster only now, so that a slow machine cannot time the probe out.
    monkeypatch.setattr(asyncio, "timeout", lambda seconds: timeout(seconds and seconds / 300))
    with pytest.raises(HarnessError, match=r"no answer in 60 seconds.\n.*HARNESS_SERVER_TIMEOUT"):
        texts(lm, "a")
    assert "no answer in 60 seconds. Trying again" in caplog.text


def test_the_time_out_comes_from_the_environment(serve, connect, monkeypatch):
    monkeypatch.setenv("HARNESS_SERVER_TIMEOUT", "0.1")
    monkeypatch.setenv("HARNESS_SERVER_RETRIES", "0")
    with pytest.raises(HarnessError, match=r"no answer in 0\.1 seconds"):
        connect(serve(probe=HANG))


@pytest.mark.parametrize(
    ("prompt", "named"),
    [
        (
            "Context: " + "long " * 200 + "\n\nQuestion: Who wrote Emma?\nAnswer: Austen",
            '"Who wrote Emma\\?"',
        ),
        ("long " * 200 + "and its end", '"[ a-z]+ and its end"'),
    ],
)
def test_a_refusal_names_its_row(serve, connect, prompt, named):
    server = serve(lambda body: Answer("too long", 400) if len(prompt_of(body)) > 99 else echo(body))
    with pytest.raises(HarnessError, match=f"{len(prompt):,} characters with {named}.*400: too long"):
        texts(connect(server), "Question: Where?", prompt, "Question: When?")


def test_replies_in_flight_outlive_a_failure(serve, connect, monkeypatch):
    monkeypatch.setenv("HARNESS_SERVER_CONCURRENCY", "3")
    together = threading.Barrier(3, timeout=120)

    def script(body):
        together.wait()
        return Answer("no", 400) if prompt_of(body) == "b" else echo(body)

    server = serve(script)
    lm = connect(server)
    with pytest.raises(HarnessError, match="400"):
        texts(lm, *"abc")
    server.script, server.asked = echo, []
    assert texts(lm, *"abc") == ["A", "B", "C"]
    assert list(map(prompt_of, server.asked)) == ["b"]


def test_nothing_more_is_sent_after_a_failure(serve, connect, monkeypatch):
    monkeypatch.setenv("HARNESS_SERVER_CONCURRENCY", "1")
    server = serve(in_turn(Answer("no", 400)))
    with pytest.raises(HarnessError):
        texts(connect(server), *"abc")
    assert len(server.asked) == 1


def test_concurrency_reaches_its_bound_and_never_passes_it(serve, connect, monkeypatch):
    monkeypatch.setenv("HARNESS_SERVER_CONCURRENCY", "3")
    together, flying, counts = threading.Barrier(3, timeout=120), set(), []

    def script(body):
        flying.add(prompt_of(body))
        together.wait()
        threading.Event().wait(0.05)  # time for a fourth request to come, were one sent
        counts.append(len(flying))
        flying.remove(prompt_of(body))
        return echo(body)

    assert texts(connect(serve(script)), *"abcdefghi") == list("ABCDEFGHI")
    assert max(counts) == 3


def test_ctrl_c_ends_a_hung_run_which_never_loaded_torch(serve):
    hung = threading.Event()
    server = serve(lambda body: hung.set() or HANG)
    code = (
        "import signal, sys; from harness.cli import main\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try: main()\n"
        "finally: print('torch' in sys.modules)"
    )
    flags = ["--method", "vanilla-rag", "--task", "demo", "--backbone", NAME, "--server", server.url]
    environment = os.environ | {"HARNESS_SERVER_TIMEOUT": "9999"}
    command = [sys.executable, "-c", code, "run", *flags]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            while not hung.wait(0.1):
                assert process.poll() is None
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=120)[0] == "False\n"
        finally:
            process.kill()
    assert process.returncode == 130


def test_a_closed_port_fails_without_retries(caplog):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(HarnessError, match="cannot be reached"):
            open_server(f"http://127.0.0.1:{reserved.getsockname()[1]}/v1", NAME, local)
    assert "Trying again" not in caplog.text


def test_a_url_without_its_path_is_told_the_usual_one(serve):
    with pytest.raises(HarnessError, match=r"404(?s:.*)ends in /v1"):
        open_server(serve().url.removesuffix("/v1"), NAME, local)


@pytest.mark.parametrize(
    "url", ["", "127.0.0.1:1", "ftp://127.0.0.1", "http://", "http://127.0.0.1:x", "http://["]
)
def test_a_malformed_url_is_refused(url):
    with pytest.raises(HarnessError, match="not an http or https URL"):
        open_server(url, NAME, local)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CONCURRENCY", "0"),
        ("CONCURRENCY", "2.5"),
        ("TIMEOUT", "nan"),
        ("TIMEOUT", "soon"),
        ("RETRIES", "-1"),
    ],
)
def test_a_bad_limit_is_named(serve, connect, monkeypatch, name, value):
    monkeypatch.setenv(f"HARNESS_SERVER_{name}", value)
    with pytest.raises(HarnessError, match=f'HARNESS_SERVER_{name} is "{value}"'):
        connect(serve())


# Credentials


@pytest.mark.parametrize("status", [200, 400, 401, 403, 500])
@pytest.mark.parametrize("shown", [KEY, KEY.replace("/", "\\/"), KEY.replace("/", "%2F"), "x" * 284 + KEY])
def test_an_echoed_key_is_never_shown(serve, connect, caplog, status, shown):
    with pytest.raises(HarnessError, match="unusable" if status == 200 else str(status)) as caught:
        connect(serve(probe=Answer(shown, status)))
    assert "secret" not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_a_refused_key_fails_at_once_and_names_its_variable(serve, connect):
    server = serve(models=Answer(f"wrong key {KEY[:14]}...", 401))
    with pytest.raises(HarnessError, match=r"refused the key \(401\).\nSet OPENAI_API_KEY"):
        connect(server)
    assert [headers["Authorization"] for _, headers in server.seen] == [f"Bearer {KEY}"]


def test_a_key_that_cannot_be_sent_is_not_quoted(serve, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\nmore")
    with pytest.raises(HarnessError, match="OPENAI_API_KEY holds") as caught:
        connect(serve())
    assert "secret" not in str(caught.value)


def test_the_environment_names_the_proxy_and_whom_to_charge(serve, monkeypatch):
    server, proxy = serve(), serve(models=Answer("", 404))
    monkeypatch.setenv("OPENAI_PROJECT_ID", "ours")
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    open_server(server.url, NAME, local).close()
    assert (server.seen[0][1]["OpenAI-Project"], proxy.seen) == ("ours", [])
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(HarnessError, match="404"):
        open_server(server.url, NAME, local)
    assert proxy.seen[0][0] == f"{server.url}/models"


def test_no_key_is_needed(serve, connect, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert texts(connect(serve()), "a") == ["A"]


def test_a_run_stores_the_server_and_model_but_no_credential(serve, tmp_path, caplog, capsys):
    caplog.set_level("INFO", "harness")
    server = serve(lambda body: completion("Paris"))
    url = server.url.replace("//", "//me:secret-word@") + "/?token=secret-token"
    rows = run("closed-book", "demo", backbone=NAME, server=url, limit=2, out=tmp_path, cache=tmp_path)
    assert rows[0]["settings"]["server"] == f"{NAME} at {server.url}"
    path, headers = server.seen[-1]
    assert path == "/v1/chat/completions?token=secret-token"
    assert headers.get_all("Authorization") == ["Basic bWU6c2VjcmV0LXdvcmQ="]
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"Paris" in stored
    assert b"secret" not in stored
    assert "secret" not in caplog.text + "".join(capsys.readouterr())


# The model's name


def test_the_model_is_found_by_the_first_name_listed(caplog):
    assert choose_model(["alias", "org/id"], ["other", "org/id", "alias"]) == "alias"
    assert choose_model(["alias", "org/id"], ["other", "org/id"]) == "org/id"
    assert not caplog.text


def test_an_alias_is_served_under_its_hub_id(serve, stack, monkeypatch):
    monkeypatch.setitem(ALIASES, "small", "the hub id")
    server = serve(models=[{"id": "other"}, {"id": "the hub id"}])
    card = stack.enter_context(open_backbone("small", server=server.url)).card
    assert (card.name, card.model) == ("small", "the hub id")


def test_the_only_model_is_taken_with_a_warning(serve, connect, caplog):
    assert connect(serve(models=[{"id": "a.gguf"}])).card.name == "a.gguf"
    assert f"no model {NAME}: its only model, a.gguf" in caplog.text


def test_one_of_several_other_models_is_used_only_when_named(serve, connect, monkeypatch):
    server = serve(models=[{"id": "a"}, {"id": "b"}])
    with pytest.raises(HarnessError, match=r"but a, b.\n.*HARNESS_SERVER_MODEL"):
        connect(server)
    monkeypatch.setenv("HARNESS_SERVER_MODEL", "b")
    texts(connect(server), "a")
    assert server.asked[0]["model"] == "b"


def test_a_list_of_models_may_be_a_bare_array(serve, connect):
    assert connect(serve(models=Answer([{"id": "a", "type": "chat"}]))).card.name == "a"


@pytest.mark.parametrize("models", [Answer("", 404), Answer({"data": None}), Answer({"models": ["a"]})])
def test_a_server_need_not_list_its_models(serve, connect, models):
    server = serve(models=models)
    texts(connect(server), "a")
    assert server.asked[0]["model"] == NAME


def test_replies_are_cached_by_server_model_and_weights(serve, connect):
    def ask(server, beside=None):
        """The number of the run that computed the reply, which has as many full stops."""
        server.script = in_turn(completion("A" + "." * next(runs)))
        return texts(connect(server, beside), "a")[0].count(".")

    one, other, weights, runs = serve(), serve(), local(), iter(range(7))
    assert [ask(one), ask(one), ask(other)] == [0, 0, 2]
    assert [ask(one, weights), ask(one, weights), ask(one, local())] == [3, 3, 5]
    one.models = Answer({"data": [{"id": "another"}]})
    assert ask(one) == 6


# Decoding


def test_every_setting_is_stated_so_that_no_default_applies(serve, connect):
    server = serve()
    connect(server).generate([Prompt("c", shots=(("a", "b"),))], SAMPLING)
    (body,) = server.asked
    assert [tuple(m.values()) for m in body["messages"]] == [("user", "a"), ("assistant", "b"), ("user", "c")]
    sampler = {"top_k": 0, "min_p": 0, "repetition_penalty": 1.05}
    assert body.items() >= {"max_tokens": 20, "temperature": 0.9, "top_p": 1, "repeat_penalty": 1.05}.items()
    assert body.items() >= (sampler | {"presence_penalty": 0, "frequency_penalty": 0}).items()
    assert json.loads(body["generation_config"]).items() >= (sampler | {"do_sample": True}).items()
    assert body["chat_template_kwargs"] == {"enable_thinking": False, "date_string": "26 Jul 2024"}


def test_each_prompt_and_sample_has_its_own_lasting_seed(serve, connect):
    def seeds(prompts):
        lm = connect(serve(lambda body: completion(str(body["seed"]))))
        return [
            [reply.text for reply in replies]
            for replies in lm.sample(list(map(Prompt, prompts)), SAMPLING, 3)
        ]

    a, b = seeds("ab")
    assert len({*a, *b}) == 6
    assert seeds("b") == [b]


@pytest.mark.parametrize("complaint", ["Unknown parameter: '{}'.", "Bad request."])
def test_fields_that_a_server_rejects_are_left_out_with_a_warning(serve, connect, caplog, complaint):
    def gate(body):
        if strange := sorted(body.keys() - OPENAI_FIELDS - {"max_tokens"}):
            return Answer(complaint.format(strange[0]), 400)
        return "max_tokens" in body and Answer("Give max_completion_tokens, not 'max_tokens'.", 400)

    server = serve(gate=gate)
    lm = connect(server)
    assert texts(lm, "a") == ["A"]
    assert server.asked[0].keys() == OPENAI_FIELDS
    assert server.asked[0]["max_completion_tokens"] == 64
    assert "takes no" not in caplog.text
    for text in "ab":
        lm.generate([Prompt(text)], SAMPLING)
    assert caplog.text.count("takes no") == caplog.text.count("takes no repetition_penalty") == 1


def test_a_server_that_cannot_decode_greedily_says_why(serve, connect):
    with pytest.raises(HarnessError, match="temperature must be 1"):
        connect(serve(gate=lambda body: Answer("temperature must be 1", 400)))


@pytest.mark.parametrize(
    ("pieces", "ending", "first_line", "text", "kept", "cut_off"),
    [
        (["\n", "Par", "is", "\n", "It"], "length", True, "Paris", 3, False),
        (["Paris", ".\n", "It"], "stop", True, "Paris.", 2, False),
        (["Par", "is"], "length", True, "Paris", 2, True),
        (["Par", "is", "<|im_end|>"], "stop", True, "Paris", 2, False),
        (["Par", "is", ""], "stop", False, "Paris", 2, False),
        (["A", "\n", "B"], "length", False, "A\nB", 3, True),
    ],
)
def test_a_reply_ends_where_a_local_one_would(
    serve, connect, pieces, ending, first_line, text, kept, cut_off
):
    content = "".join(pieces).removesuffix("<|im_end|>")
    answer = completion(content, [(piece, -n) for n, piece in enumerate(pieces)], ending)
    (reply,) = connect(serve(lambda body: answer)).generate([Prompt("a")], Decoding(first_line=first_line))
    assert (reply.text, reply.logprobs, reply.cut_off) == (text, tuple(range(0, -kept, -1)), cut_off)


def test_control_tokens_are_broken_without_a_tokenizer(serve, connect):
    controls = [
        "<|im_end|>",
        "<|eot_id|>",
        "</s>",
        "[/INST]",
        "<end_of_turn>",
        "<\uff5cUser\uff5c>",
        "</think>",
    ]
    server, plain = serve(), " 1 < 2 [3] <b>"
    texts(connect(server), "".join(controls) + plain)
    assert prompt_of(server.asked[0]) == "".join(f"{c[0]}\u200b{c[1:]}" for c in controls) + plain


# Local weights

NO_RAW_LOGPROBS = {
    "none": {"probe": completion("Odd.", [])},
    "after sampling": {"probe": completion("An odd one", [("An", 0.0), (" odd", -0.7), (" one", -1e-6)])},
    "forbidden": {"gate": lambda body: "logprobs" in body and Answer("logprobs are not allowed", 403)},
}


@pytest.mark.parametrize("options", NO_RAW_LOGPROBS.values(), ids=NO_RAW_LOGPROBS)
def test_logprobs_that_are_not_raw_come_from_the_weights_or_not_at_all(serve, connect, options):
    server = serve(**options)
    assert connect(server).card.capabilities == set()
    (reply,) = connect(server, local(chance=lambda prompt, text: 0.25)).generate([Prompt("a b")])
    assert (reply.text, reply.logprobs) == ("A B", (math.log(0.25),) * 2)


def test_raw_logprobs_cost_no_local_work(serve, connect):
    server, weights = serve(), local()
    assert connect(server).card.capabilities == {"logprobs"}
    assert connect(server, weights).generate([Prompt("a")])[0].logprobs == (-0.5,)
    assert weights.requests == []


def test_all_but_plain_chat_generation_goes_to_the_weights(serve, connect):
    server, weights = serve(), local()
    lm, prompt = connect(server, weights), Prompt("a")
    bare, chat = lm.generate([Prompt("b", chat=False), prompt], layers=[2])
    assert (bare.text, chat.text, chat.states[2].shape) == ("from the weights", "A", (3, 8))
    assert Replay(prompt, "A", (), (2,)) in weights.requests
    assert lm.mix([(prompt, Prompt("b"))], Contrast(alpha=1))[0].text == "from the weights"
    assert texts(lm.adapted({"x.A": np.ones(1, np.float32)}), "a") == ["from the weights"]
    lm.score([(prompt, "b")])
    lm.states([Span(prompt)], [1])
    assert len(lm.attention([(Span(prompt), "b c")])[0]) == 2
    assert set(map(type, weights.requests)) == {Attend, Generate, Read, Replay, Score}
    assert len(server.asked) == 1


@pytest.mark.parametrize("work", ["the replies' states", "saber's self-evaluation"])
def test_the_weights_read_while_the_server_still_writes(serve, connect, work):
    reading, waited, questions = threading.Event(), [], [f"Who is {n}?" for n in range(70)]

    def script(body):
        if questions[-1] in prompt_of(body):
            waited.append(reading.wait(30))
        return completion(f"Reply {body['seed']}")

    weights = local(state=lambda text, layer: reading.set() or noise(text, layer))
    lm = connect(serve(script), weights)
    if work == "the replies' states":
        replies = lm.generate(list(map(Prompt, questions)), layers=[2])
        found = [(reply.states[2][1], reply.text) for reply in replies]
    else:
        queries = [Query(question, "A passage.") for question in questions]
        sides = read_features(lm, queries, [Pair(prior=None, trace=2)], Tracing(1, SAMPLING, True)).sides
        traces = [
            lm.generate([Prompt(t.format(q))], SAMPLING)[0] for q in queries for t in (PK_TRACE, CK_TRACE)
        ]
        found = [(states[2], trace.text) for (states,), trace in zip(sides, traces, strict=True)]
    assert waited and all(waited)
    assert all((state == noise(text, 2)).all() for state, text in found)
    assert len(weights.requests) == len(found)


def test_the_window_is_the_shorter_of_the_two(serve, connect):
    server = serve(models=[{"id": NAME, "max_model_len": 1000}])
    assert [connect(server, local(window=n)).card.window for n in (500, 2000)] == [500, 1000]


def test_without_weights_a_method_that_needs_them_fails_before_any_work(serve, connect, caplog):
    server = serve()
    with pytest.raises(HarnessError, match="saber needs hidden states"):
        run("saber", "demo", backbone=NAME, server=server.url)
    assert "no local weights" in caplog.text
    with pytest.raises(HarnessError, match="only reply to chat prompts"):
        connect(server).generate([Prompt("a", chat=False)])
    assert server.asked == []


@pytest.mark.parametrize("flags", [{"dtype": "nonsense"}, {"device": "nonsense"}])
def test_a_bad_device_or_number_type_is_still_an_error(serve, tiny_model, flags):
    with (
        pytest.raises(HarnessError, match="nonsense"),
        open_backbone(str(tiny_model), server=serve().url, **flags),
    ):
        pass


def test_flags_for_weights_that_are_not_there_are_named(serve, caplog):
    with open_backbone(NAME, server=serve().url, device="cpu", dtype="float32"):
        assert "nothing comes of --device or --dtype" in caplog.text


def test_weights_that_do_not_load_fail_only_the_work_that_needs_them(serve, stack, tiny_model, tmp_path):
    for path in tiny_model.iterdir():
        if path.suffix != ".safetensors":
            (tmp_path / path.name).write_bytes(path.read_bytes())
    server = serve()
    lm = stack.enter_context(open_backbone(str(tmp_path), server=server.url, device="cpu"))
    assert texts(lm, "a<repo_name>") == [
        "A<\u200bREPO_NAME>"
    ]  # a control token that only its tokenizer knows
    with pytest.raises(HarnessError, match="cannot load the weights"):
        lm.states([Span(Prompt("a"))], [1])
