"""The service, over real HTTP on loopback."""

import json
import math
import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import openai
import pytest

from harness import HarnessError, Method, Prediction, Prompt, fit, load, register_method
from harness.deployment import serve
from harness.deployment.service import listening, turns
from harness.errors import Outage
from tests import scripted_server
from tests.deployed import asked, log_of
from tests.scripted_server import HANG, NAME, Answer, ScriptedServer
from tests.serving import Caller, served, until
from tests.world import ROOT, write

SECRET = "private7"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.delenv("HARNESS_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def caller(batches):
    with served("router") as caller:
        yield caller


def refusal(reply):
    return reply.status_code, reply.json()["error"]["message"]


def together(caller, batches, bodies):
    """The replies to requests that all arrive while a first batch is under way."""
    with ThreadPoolExecutor(len(bodies) + 1) as pool, batches.held():
        pool.submit(caller.ask, *asked(0))
        assert batches.begun.wait(60)
        futures = [pool.submit(caller.ask, *body) for body in bodies]
        until(lambda: caller.metric("saber_requests_in_flight") == len(bodies) + 1)
    return [future.result() for future in futures]


def test_ask_gives_the_fields_of_an_answer_and_metrics_count_the_coverage(caller):
    question, context = asked(1)
    answer = {"answer": "gold1", "source": "ck", "confidence": 0.9, "beliefs": {"pk": 0.2, "ck": 0.9}}
    assert math.isnan(caller.metric("saber_coverage"))
    added = {"details": {}, "shown": True, "guaranteed": False, "warning": None}
    assert caller.ask(question, context).json().items() >= (answer | added).items()
    assert caller.ask(question, ["Noise.", context]).json()["answer"] == "gold1"
    assert caller.ask("What is item3?", []).json()["source"] == "pk"
    assert caller.ask(*asked(1, "fake")).json()["answer"] is None
    assert caller.ask(*asked(1, "fake"), tau=0.1).json()["answer"] == "fake1"
    assert caller.metric("saber_requests_total", status="200") == 5
    assert (caller.metric("saber_coverage"), caller.metric("saber_coverage_at_fit")) == (0.75, 0.5)


def test_requests_that_arrive_together_are_one_batch(caller, batches):
    replies = together(caller, batches, [asked(i) for i in range(1, 6)])
    assert [reply.json()["answer"] for reply in replies] == [f"gold{i}" for i in range(1, 6)]
    assert list(map(len, batches)) == [1, 5]


def test_a_fault_inside_a_batch_fails_alone_and_its_text_is_not_logged(caller, batches, capsys, caplog):
    capsys.readouterr()  # the fit's progress bar
    words = ["gold", f"unfit{SECRET}", f"crash{SECRET}", f"{SECRET} " * 3000, "gold"]
    replies = together(caller, batches, [asked(1, word) for word in words])
    assert [reply.status_code for reply in replies] == [200, 422, 422, 413, 200]
    for reply, cause in zip(replies[1:], ["is unfit", "raised KeyError", "too long"], strict=False):
        assert cause in refusal(reply)[1]
    caller.send("GET", f"/{SECRET}?question={SECRET}")
    logged = capsys.readouterr().err + caplog.text
    assert "KeyError" in logged and SECRET not in logged and "call/s" not in logged


def test_a_bad_request_is_told_its_cause(caller):
    good = '{"question": "Who?", "context": "It."'
    for body, status, cause in [
        ("", 400, "Invalid JSON"),
        (good, 400, "Invalid JSON"),
        (b'{"question": "\xff", "context": ""}', 400, "Invalid JSON"),
        ('{"question": "\\ud83d", "context": ""}', 400, "Invalid JSON"),
        ("[]", 422, "the body: Input should be an object"),
        ('{"context": ""}', 422, "question: Field required"),
        ('{"question": " ", "context": ""}', 422, "is empty"),
        ('{"question": "Who?", "context": ["a", 1]}', 422, "context"),
        (good + ', "tua": 0.9}', 422, "tua: Extra inputs"),
        (good + ', "tau": 2}', 422, "tau cannot be 2"),
        (good + ', "tau": NaN}', 422, "tau cannot be nan"),
        (good + ', "tau": true}', 422, "tau: Input should be a valid number"),
        (good + ', "response": "Me."}', 422, "judges no response"),
    ]:
        found, message = refusal(caller.send("POST", "/v1/ask", data=body))
        assert found == status and cause in message, body
    assert refusal(caller.send("GET", "/v1/ask"))[0] == 405


def test_past_a_limit_the_refusal_does_not_wait_for_the_model(batches):
    limits = ("--max-queue", 2, "--max-body", 200, "--max-passages", 2)
    with served("router", *limits) as caller, ThreadPoolExecutor(2) as pool:
        with batches.held():
            waiting = [pool.submit(caller.ask, *asked(1))]
            assert batches.begun.wait(60)
            assert refusal(caller.ask("Who?", "a" * 200)) == (
                413,
                "the body has more than 200 bytes.\nSend less text.",
            )
            assert caller.send("POST", "/v1/ask", data=iter([b" " * 150] * 2)).status_code == 413
            assert refusal(caller.ask("Who?", list("abc"))) == (413, "there are 3 passages.\nSend at most 2.")
            waiting.append(pool.submit(caller.ask, *asked(2)))
            until(lambda: caller.metric("saber_requests_in_flight") == 2)
            full = caller.ask(*asked(3))
            assert (full.status_code, full.headers["Retry-After"]) == (429, "1") and caller.is_ready()
        assert [each.result().ok for each in waiting] == [True, True] and caller.ask(*asked(3)).ok


def test_what_would_take_long_to_read_or_judge_is_refused_while_the_gate_is_busy(batches):
    empty, chatting = {"role": "user"}, "/v1/chat/completions"
    with served("quoted") as caller, ThreadPoolExecutor(1) as pool, batches.held():
        pool.submit(caller.ask, *asked(1), response="gold1")
        assert batches.begun.wait(60)
        for response in (*(f"A{stop}" * 1001 for stop in (". ", "\n", "\u3002", "?")), "\u0301" * 100_001):
            status, message = refusal(caller.ask(*asked(1), response=response))
            assert status == 413 and "more than 1,000 sentences" in message
        for body, cause in [
            ({"messages": [{}] * 240_000}, "240,000 messages"),
            ({"messages": [empty | {"content": [{}] * 240_000}]}, "20,000 JSON values"),
            ({"messages": [empty], "documents": [""] * 240_000}, "20,000 JSON values"),
        ]:
            status, message = refusal(caller.send("POST", chatting, json=body))
            assert status == 413 and cause in message
        assert caller.is_ready()


def test_a_response_at_the_limit_of_sentences_is_judged(batches):
    with served("quoted", "--max-sentences", 2) as caller:
        assert caller.ask(*asked(1), response="It is 3.5 or example.org!\n\nYes.").ok
        assert caller.ask(*asked(1), response="One. Two. Three.").status_code == 413


def connect(caller, sent=b""):
    connection = socket.create_connection(("127.0.0.1", caller.url.rpartition(":")[2]), timeout=60)
    connection.sendall(sent)
    return connection


def post(body, length=None):
    head = b"POST /v1/ask HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (length or len(body))
    return head + body


def test_connections_that_send_nothing_hold_no_place_and_are_closed(batches, monkeypatch):
    monkeypatch.setattr(listening, "IDLE_SECONDS", 2)
    with served("router", "--max-queue", 1) as caller, ExitStack() as opened:
        for _ in range(64):
            opened.enter_context(connect(caller, post(b"{", 9)))
        idle = [opened.enter_context(connect(caller, sent)) for sent in (b"", b"POST /v1/ask HT")]
        idle.append(opened.enter_context(connect(caller, post(b"{}"))))
        assert idle[-1].recv(12) == b"HTTP/1.1 422"
        idle[-1].sendall(b"GET /heal")
        assert caller.ask(*asked(1)).ok
        for connection in idle:
            with suppress(ConnectionResetError):
                while connection.recv(1000):
                    pass


def test_long_responses_take_turns_and_none_is_judged_for_a_caller_who_has_gone(batches):
    def write_body(number):
        return {"question": f"Which is {number}?", "context": "This.", "response": "word " * 400}

    with served("quoted") as caller, ThreadPoolExecutor(3) as pool:
        with batches.held():
            replies = []
            for number in range(3):
                replies.append(pool.submit(caller.send, "POST", "/v1/ask", json=write_body(number)))
                until(lambda: caller.metric("saber_requests_in_flight") == len(replies))
            with connect(caller, post(json.dumps(write_body(3)).encode())):
                until(lambda: caller.metric("saber_requests_in_flight") == 4)
            until(lambda: caller.metric("saber_requests_in_flight") == 3)
        assert all(reply.result().ok for reply in replies)
        assert caller.metric("saber_requests_total", status="499") == 1
    assert batches == [["Which is 0?"], ["Which is 1?"], ["Which is 2?"]]


def test_a_short_response_is_answered_between_the_turns_of_a_long_one(world, batches, monkeypatch):
    @register_method("reading")
    class Reading(Method):
        judges_responses = True

        def predict(self, lm, queries, abstain):
            batches.begin(queries)
            lm.generate([Prompt(line) for query in queries for line in query.response.splitlines()])
            return [Prediction(query.response, 1) for query in queries]

    fit("reading", write("log.jsonl", log_of(range(10))), "gate", set="tau=0.5")
    monkeypatch.setattr(turns, "SLICE_SECONDS", 0)
    long = "\n".join(f"Line {number}" for number in range(40))
    with served("gate") as caller, ThreadPoolExecutor(2) as pool:
        with batches.held():
            replies = [pool.submit(caller.ask, "Long?", "Text.", response=long)]
            assert batches.begun.wait(60)
            replies.append(pool.submit(caller.ask, "Short?", "Text.", response="Yes"))
            until(lambda: caller.metric("saber_requests_in_flight") == 2)
        assert [reply.result().json()["answer"] for reply in replies] == [long, "Yes"]
    assert batches.index(["Short?"]) < len(batches) - 1
    assert sum(request.prompt.text.startswith("Line") for request in world.requests) == 40


def test_a_request_whose_turn_does_not_come_is_told_to_try_again(batches):
    with served("quoted", "--timeout", 3) as caller, ThreadPoolExecutor(1) as pool, batches.held():
        pool.submit(caller.ask, *asked(1), response="word " * 1000)
        assert batches.begun.wait(60)
        late = caller.ask(*asked(2), response="gold2")
    assert refusal(late) == (503, "the gate was busy with other requests for 1.5 seconds.\nTry again later.")
    assert late.headers["Retry-After"] == "1" and len(batches) == 1


def test_a_callers_tau_cannot_break_a_promise_unless_the_operator_allows_it(batches):
    fit("quoted", write("many.jsonl", log_of(range(100))), "promising", max_risk=0.2)
    chatting = {"response": "guess", "tau": 0} | documents("gold1")
    with served("promising") as caller:
        assert caller.ask(*asked(1), response="gold1").json()["guaranteed"] is True
        status, message = refusal(caller.ask(*asked(1), response="guess", tau=0))
        assert status == 403 and "--allow-tau" in message
        with pytest.raises(openai.PermissionDeniedError):
            chat(caller, extra_body=chatting)
    with served("promising", "--allow-tau") as caller:
        reply = caller.ask(*asked(1), response="guess", tau=0).json()
        assert (reply["answer"], reply["guaranteed"]) == ("guess", False)
        assert caller.metric("saber_own_tau_total") == 1


def test_without_a_key_nothing_that_a_web_page_can_send_is_answered(caller):
    body = json.dumps(dict(zip(("question", "context"), asked(1), strict=True)))
    for header, value, status in [
        *(
            ("Host", host, 403)
            for host in ("other.example", "localhost.other.example:80", "localhost:1@a", "")
        ),
        *(("Host", host, 200) for host in ("LOCALHOST:8000", "[::1]:8000", "127.0.0.1")),
        *(("Origin", site, 403) for site in ("https://other.example", "null", "http://127.0.0.1:1")),
        ("Origin", caller.url, 200),
        *(("Content-Type", kind, 415) for kind in ("text/plain", "text/plain; application/json")),
        ("Content-Type", "Application/JSON; charset=utf-8", 200),
    ]:
        assert caller.send("POST", "/v1/ask", data=body, headers={header: value}).status_code == status, value
    assert caller.send("GET", "/metrics", headers={"Host": "other.example"}).status_code == 403


def test_a_slow_model_gives_a_503_and_a_body_that_never_comes_a_408(batches):
    with served("router", "--timeout", 0.3) as caller:
        with batches.held(), socket.create_connection(("127.0.0.1", caller.url.rpartition(":")[2])) as slow:
            slow.sendall(b"POST /v1/ask HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
            assert refusal(caller.ask(*asked(1))) == (
                503,
                "the model gave no answer within 0.3 seconds.\nTry again later.",
            )
            assert slow.recv(100).startswith(b"HTTP/1.1 408")
        until(lambda: caller.ask(*asked(1)).ok)


def test_it_is_healthy_only_once_the_model_has_worked(world, batches):
    for _ in range(2):  # the second time, the cache holds all that was asked before
        world.opened.clear()
        with batches.held(), served("router", "--cache", "kept", wait=False) as caller:
            assert caller.send("GET", "/health").status_code == 503
            batches.go.set()
            assert until(caller.is_ready) and world.requests


def test_weights_that_do_not_load_end_the_command(world, batches, monkeypatch):
    def run(*_):
        raise Outage("cannot load the weights.\nCheck them.")

    monkeypatch.setattr("tests.scripted.ScriptedBackend.run", run)
    status, _, err = world.cli("serve", "router", "--port", "0")
    assert status == 1 and "error: cannot load the weights" in err


def test_a_judge_shows_or_withholds_the_response_on_both_routes(batches):
    with served("quoted") as caller:
        assert caller.ask(*asked(1), response="gold1").json()["answer"] == "gold1"
        assert caller.ask(*asked(1), response="guess").json()["answer"] is None
        assert "judges a response" in refusal(caller.ask(*asked(1)))[1]
        more = {"documents": [{"text": "It is gold1"}], "response": "gold1"}
        assert chat(caller, extra_body=more).choices[0].message.content == "gold1"
        with pytest.raises(openai.UnprocessableEntityError, match="--upstream"):
            chat(caller)


def test_a_response_is_never_judged_against_nothing_without_a_word(batches):
    body = {"messages": [{"role": "user", "content": "What is item1?"}], "response": "gold1", "tau": 0}
    with served("quoted") as caller:
        status, message = refusal(caller.send("POST", "/v1/chat/completions", json=body))
        assert status == 422 and '"documents"' in message
        reply = caller.send("POST", "/v1/chat/completions", json=body | {"documents": [" "]}).json()
        assert reply["choices"][0]["message"]["refusal"] and "no passage" in reply["saber"]["warning"]
        assert "no passage" in caller.ask("What is item1?", [], response="gold1").json()["warning"]
        shown = chat(caller, "It is gold1. What is item1?", extra_body={"response": "gold1"})
        assert (shown.choices[0].message.content, shown.saber["warning"]) == ("gold1", None)


def chat(caller, content="What is item1?", key="none", **options):
    earlier = [{"role": "user", "content": "What is item9?"}, {"role": "assistant", "content": None}]
    with openai.OpenAI(base_url=f"{caller.url}/v1", api_key=key, max_retries=0) as api:
        (model,) = api.models.list()
        assert api.models.retrieve(model.id) == model
        messages = [*earlier, {"role": "user", "content": content}]
        reply = api.chat.completions.create(model=model.id, messages=messages, temperature=1, **options)
        return list(reply) if options.get("stream") else reply


def documents(word):
    return {"documents": [{"title": "A title", "text": f"This passage names {word}"}]}


def test_the_openai_client_gets_an_answer_or_a_refusal(world, caller):
    reply = chat(caller, [{"type": "text", "text": "What is item1?"}], extra_body=documents("gold1"))
    (choice,) = openai.types.chat.ChatCompletion.model_validate(reply.to_dict()).choices
    assert (choice.message.content, choice.message.refusal, choice.finish_reason) == ("gold1", None, "stop")
    assert reply.model == "router"
    grounds = {"source": "ck", "confidence": 0.9, "beliefs": {"pk": 0.2, "ck": 0.9}, "id": reply.id}
    assert reply.saber.items() >= grounds.items() and "answer" not in reply.saber
    prompt = world.requests[-1].prompt.text
    assert "A title\nThis passage names gold1" in prompt and "item1" in prompt and "item9" not in prompt

    (choice,) = chat(caller, extra_body=documents("fake1")).choices
    assert choice.message.content == choice.message.refusal == "I cannot answer that reliably."
    assert choice.finish_reason == "stop"
    with pytest.raises(openai.UnprocessableEntityError, match="not text"):
        chat(caller, [{"type": "image_url", "image_url": {"url": "data:,"}}])
    with pytest.raises(openai.UnprocessableEntityError, match="n: Input should be 1"):
        chat(caller, n=2)


@pytest.mark.parametrize(
    ("word", "content", "refused"),
    [("gold1", "gold1", ""), ("fake1", *["I cannot answer that reliably."] * 2)],
)
def test_the_openai_client_gets_the_same_as_a_stream(caller, word, content, refused):
    chunks = chat(caller, stream=True, extra_body=documents(word))
    choices = [openai.types.chat.ChatCompletionChunk.model_validate(c.to_dict()).choices[0] for c in chunks]
    assert "".join(choice.delta.content or "" for choice in choices) == content
    assert "".join(choice.delta.refusal or "" for choice in choices) == refused
    assert choices[-1].finish_reason == "stop" and chunks[-1].saber["beliefs"]["pk"] == 0.2


def test_a_stream_ends_with_its_usage_on_request_and_an_unknown_model_is_not_found(caller):
    *chunks, last = chat(caller, stream=True, stream_options={"include_usage": True})
    assert [chunk.to_dict()["usage"] for chunk in chunks] == [None, None]
    assert (last.choices, last.usage.total_tokens, last.id) == ([], 0, chunks[0].id)
    assert caller.send("GET", "/v1/models/other/model").status_code == 404


def test_a_key_guards_every_route_but_health(batches, monkeypatch):
    monkeypatch.setenv("HARNESS_API_KEY", "sesame")
    with served("router") as caller:
        for header in ("", "Bearer", "Bearer sesam", "Bearer sesame2", "Basic sesame", "Bearer sésame"):
            assert caller.ask(*asked(1), headers={"Authorization": header}).status_code == 401
        for route in ("GET /metrics", "GET /v1/models", "POST /v1/chat/completions", "POST /v1/feedback"):
            assert caller.send(*route.split()).status_code == 401
        assert chat(caller, key="sesame", extra_body=documents("gold1")).choices[0].message.content == "gold1"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        *((["--host", host], "Set HARNESS_API_KEY") for host in ("0.0.0.0", "::", "", "localhost.invalid")),
        (["--max-queue", "0"], "--max-queue is 0"),
        (["--timeout", "-1"], "--timeout is -1"),
        (["--upstream", "localhost:1"], "--upstream is not an http"),
        (["--upstream", "http://127.0.0.1:1/v1"], "--upstream needs a gate that judges responses"),
        (["--shadow"], "--shadow needs a gate"),
        (["--record", "new.jsonl"], "--record needs a gate"),
        (["--record", "qa.jsonl"], "holds something other than a record"),
        (["--record", "fitted/method.json"], "holds something other than a record"),
        (["--record", "."], "cannot write"),
        (["--cache", "large"], "holds more than the 1kB"),
    ],
)
def test_what_it_cannot_serve_safely_is_refused_before_it_listens(world, monkeypatch, flags, cause):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it tried to listen"))
    monkeypatch.setattr(serve, "CACHE_SIZE", "1kB")
    monkeypatch.setenv("HARNESS_API_KEY", " ")
    fit("vanilla-rag", "qa.jsonl", "fitted", cache="large")
    status, _, err = world.cli("serve", "fitted", *flags)
    assert status == 1 and cause in err


def test_a_server_for_a_gate_with_no_backbone_is_an_error_that_names_upstream(world, batches):
    status, _, err = world.cli("serve", "quoted", "--server", "http://127.0.0.1:1/v1", "--port", "0")
    assert status == 1 and "give its URL as --upstream" in err


def test_a_second_model_that_does_not_load_ends_the_command(world):
    @register_method("classifying")
    class Classifying(Method):
        judges_responses = True
        uses_backbone = False

        def predict(self, lm, queries, abstain):
            if Path("empty").exists():
                lm.classify("empty", [("a", "b")])
            return [Prediction(query.response, 1) for query in queries]

    fit("classifying", write("log.jsonl", log_of(range(10))), "gate", set="tau=0.5")
    Path("empty").mkdir()
    status, _, err = world.cli("serve", "gate", "--port", "0")
    assert status == 1 and "has no config.json" in err


def test_a_port_in_use_is_named(world, batches):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = world.cli("serve", "quoted", "--port", str(taken.getsockname()[1]))
    assert status == 1 and "Choose another --port" in err


def test_the_cache_stays_within_its_size_and_that_of_runs_is_left_alone(batches):
    def size(folder):
        return sum(
            path.stat().st_size for path in Path(folder).glob("calls.sqlite*") if "shm" not in path.name
        )

    before = size(os.environ["HARNESS_CACHE"])
    with served("router") as caller:
        assert caller.ask(*asked(70)).ok
    assert size(os.environ["HARNESS_CACHE"]) == before
    with served("router", "--cache", "own", "--cache-size", "100kB") as caller:
        for i in range(30):
            assert caller.ask(*asked(i, "gold" * 2000)).ok and size("own") <= 100_000


@pytest.fixture
def model_server(bare_world):
    """The folder "remote" is fitted on it."""
    server = ScriptedServer(lambda body: scripted_server.completion("fine"))
    fit("vanilla-rag", "qa.jsonl", "remote", backbone=NAME, server=server.url)
    yield server
    server.stop()


@pytest.mark.parametrize("failure", [Answer(f"no {SECRET}", 503), HANG], ids=["failing", "hanging"])
def test_a_model_server_that_is_down_gives_a_503_until_it_is_back(model_server, failure, capsys, caplog):
    with served("remote", "--server", model_server.url, "--timeout", 1.5) as caller:
        working, model_server.script = model_server.script, lambda body: failure
        status, message = refusal(caller.ask(f"What is {SECRET}?", SECRET))
        assert status == 503 and SECRET not in message
        model_server.script = working
        assert until(lambda: caller.ask(f"What is {SECRET}?", SECRET).json().get("answer")) == "fine"
    logged = capsys.readouterr().err + caplog.text
    assert "warning: the " in logged and SECRET not in logged


def test_a_prompt_that_the_model_server_refuses_is_the_callers_fault(model_server, capsys, caplog):
    with served("remote", "--server", model_server.url) as caller:
        model_server.script = lambda body: Answer(f"too long: {scripted_server.prompt_of(body)}", 400)
        status, message = refusal(caller.ask(f"What is {SECRET}?", SECRET))
    assert status == 422 and "answered 400: too long" in message
    assert SECRET not in capsys.readouterr().err + caplog.text


def test_from_python_a_timeout_ends_the_retries(model_server):
    with load("remote", server=model_server.url, timeout=20) as fitted:
        model_server.script = lambda body: Answer("busy", 503, {"Retry-After": "30"})
        model_server.asked.clear()
        with pytest.raises(HarnessError, match="answered 503"):
            fitted.ask("Who?", "Me.")
    assert len(model_server.asked) == 1


WAITING = """
import time
from pathlib import Path
from harness import Method, Prediction, register_method

@register_method("waiting")
class Waiting(Method):
    judges_responses = True
    uses_backbone = False

    def predict(self, lm, queries, abstain):
        while any(query.response == "wait" for query in queries) and not Path("go").exists():
            time.sleep(0.01)
        return [Prediction(query.response, 0.7) for query in queries]
"""


def test_sighup_and_sigterm_lose_no_request_and_leave_nothing(world):
    Path("waiting.py").write_text(WAITING)
    for folder, tau in (("gate", 0.9), ("new", 0.5)):
        fit("waiting", write("log.jsonl", log_of(range(10))), folder, plugin="waiting.py", set={"tau": tau})
    Path("temporary").mkdir()
    command = [sys.executable, "-m", "harness", "serve", "gate", "--port", "0", "--plugin", "waiting.py"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": "temporary"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            caller = Caller(process.stderr.readline().split()[-1])
            assert caller.url.startswith("http://127.0.0.1:") and until(caller.is_ready)
            assert process.stderr.readline() == "waiting is ready\n"

            def ask():
                reply = caller.ask(SECRET, SECRET, response="now")
                assert reply.ok
                return reply.json()["answer"]

            shutil.rmtree("gate")
            process.send_signal(signal.SIGHUP)
            assert "the old gate goes on" in process.stderr.readline() and process.stderr.readline()
            assert ask() is None
            Path("new").rename("gate")
            with ThreadPoolExecutor(4) as pool:
                askers = [pool.submit(until, ask) for _ in range(4)]
                process.send_signal(signal.SIGHUP)
            assert [asker.result() for asker in askers] == ["now"] * 4

            with ThreadPoolExecutor(2) as pool:
                replies = [pool.submit(caller.ask, SECRET, SECRET, response="wait") for _ in range(2)]
                until(lambda: caller.metric("saber_requests_in_flight") == 2)
                process.terminate()
                until(lambda: not listens(caller))
                Path("go").touch()
            assert [reply.result().json()["answer"] for reply in replies] == ["wait", "wait"]
            assert (process.wait(60), process.stderr.read()) == (0, "waiting is loaded again, and ready\n")
        finally:
            process.kill()
    assert not list(Path("temporary").iterdir())


def listens(caller):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(caller.url.rpartition(":")[2]))) == 0


@pytest.mark.parametrize("name", ["saber", "r-tuning", "never-answers"])
def test_a_fitted_method_of_the_release_is_served_unchanged(bare_world, name):
    stored = ROOT / "tests/release/v0_1/stored"
    shutil.copytree(stored / "tiny", "tiny")
    released = json.loads((stored / "values.json").read_text())["fitted"]["gives"][name][-1]
    with served(stored / "fitted" / name, "--backbone", "tiny", "--device", "cpu") as caller:
        reply = caller.ask("which river is old", "the old river is blue").json()
        assert math.isnan(caller.metric("saber_coverage_at_fit"))
    for field in ("answer", "source", "confidence", "beliefs"):
        assert reply[field] == pytest.approx(released[field], abs=1e-3)
