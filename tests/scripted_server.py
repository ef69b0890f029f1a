"""An OpenAI-compatible server on loopback, whose answers come from a script."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import Prompt
from harness.backbone.server.probe import EASY, PROBE

NAME = "served model"  # no hub id has a space, so no hub is asked
KEY = "sk-very/secret-0123456789"


@dataclass(frozen=True)
class Answer:
    """An HTTP answer, whose body is text or a JSON value."""

    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG = object()
TRICKLE = object()
DROP = object()
GARBAGE = object()


def completion(text, tokens=None, ending="stop", written=3, **message):
    """`tokens` are pairs of text and log-probability. By default the text is one token."""
    tokens = [(text or "", -0.5)] if tokens is None else tokens
    logprobs = {"content": [{"token": t, "logprob": p} for t, p in tokens]} if tokens else None
    choice = {
        "message": {"role": "assistant", "content": text, **message},
        "finish_reason": ending,
        "logprobs": logprobs,
    }
    return Answer({"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": written}})


def prompt_of(body):
    return body["messages"][-1]["content"]


def echo(body):
    return completion(prompt_of(body).upper())


def in_turn(*answers):
    """A script that gives these answers, and then echoes."""
    left = list(answers)
    return lambda body: left.pop(0) if left else echo(body)


def texts(lm, *prompts):
    return [reply.text for reply in lm.generate([Prompt(text) for text in prompts])]


class ScriptedServer(ThreadingHTTPServer):
    """`script(body)` answers each chat request but the probes, and `asked` lists those requests.

    `gate(body)` may refuse any chat request first. `seen` has the path and headers of every request.
    `routes` holds what answers a POST, by path.
    """

    request_queue_size = 1024

    def __init__(self, script=echo, gate=lambda body: None, probe=None, models=({"id": NAME},)):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.gate, self.probe = script, gate, probe or completion("Odd.")
        self.models = models if isinstance(models, Answer) else Answer({"data": list(models)})
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.asked, self.seen = [], []
        self.routes = {"/v1/chat/completions": self.chat}
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def chat(self, body):
        if refusal := self.gate(body):
            return refusal
        if prompt_of(body) in (PROBE.text, EASY.text):
            return self.probe(body) if callable(self.probe) else self.probe
        self.asked.append(body)
        return self.script(body)

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer({"/v1/models": lambda _: self.server.models}, None)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer(self.server.routes, body)

    def log_message(self, *_):
        pass

    def _answer(self, routes, body):
        self.server.seen.append((self.path, self.headers))
        route = routes.get(self.path.partition("?")[0])
        answer = route(body) if route else Answer("no such page", 404)
        with suppress(ConnectionError):
            if answer is HANG:
                self.server.stopped.wait()
            elif answer is TRICKLE:
                self._start(Answer())
                while not self.server.stopped.wait(0.02):
                    self.wfile.write(b" ")
            elif answer is GARBAGE:
                self.wfile.write(b"SSH-2.0\r\n\r\n")
            elif answer is not DROP:
                self._start(answer)
                self.wfile.write(
                    (answer.body if isinstance(answer.body, str) else json.dumps(answer.body)).encode()
                )

    def _start(self, answer):
        self.send_response(answer.status)
        for name, value in {"Content-Type": "application/json", **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
