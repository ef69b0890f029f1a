"""Measure `serve --upstream --record` on loopback, in front of a mock that answers at once.

python -m tools.benchmarks.proxy overhead LOG [--gate FOLDER] [--data DIR] [--requests 300]
python -m tools.benchmarks.proxy crowd LOG [--gate FOLDER] [--data DIR] [--callers 200] [--seconds 20]

LOG is a task or a file with responses, such as ragtruth-qa. The mock replies with each row's response.
Without `--gate`, the built-in gate is served.
"""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import fire
import numpy as np
from tabulate import tabulate

from harness import Query, load, load_task
from tools.benchmarks.serving import start_service

CHAT = "/v1/chat/completions"
ROOM = 990_000  # What fills a body of the largest size, less its other fields.


class _Mock(BaseHTTPRequestHandler):
    """Replies with the request's "user" field. A stream has a chunk for each word."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = json.dumps({"choices": [{"message": {"role": "assistant", "content": body["user"]}}]})
        if body.get("stream"):
            chunks = [{"choices": [{"delta": {"content": f"{word} "}}]} for word in body["user"].split(" ")]
            reply = "".join(f"data: {event}\n\n" for event in (*map(json.dumps, chunks), "[DONE]"))
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_: Any) -> None:
        pass


class _MockServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, *_: Any) -> None:
        """The proxy hangs up when its own caller has."""


@contextmanager
def _start(gate: str | None) -> Iterator[tuple[str, str]]:
    """Yield the addresses of the proxy and of the mock."""
    with _MockServer(("127.0.0.1", 0), _Mock) as mock, TemporaryDirectory() as scratch:
        Thread(target=mock.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{mock.server_port}"
        flags = ["--upstream", f"http://{address}/v1", "--record", str(Path(scratch, "record.jsonl"))]
        with start_service(*([gate] if gate else []), *flags) as served:
            yield served.address, address
        mock.shutdown()


def _write_chat(query: Query, **more: Any) -> bytes:
    messages = [{"role": "system", "content": passage} for passage in query.passages]
    messages.append({"role": "user", "content": f"Question: {query.question}"})
    return json.dumps({"messages": messages, "user": query.response, **more}, ensure_ascii=False).encode()


def _send(connection: HTTPConnection, path: str, body: bytes | None = None) -> tuple[int, bytes]:
    connection.request("POST" if body else "GET", path, body)
    reply = connection.getresponse()
    return reply.status, reply.read()


def _time(work: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - start)


def _fetch(connection: HTTPConnection, path: str, body: bytes | None = None) -> None:
    status, content = _send(connection, path, body)
    if status != 200:
        raise SystemExit(f"error: {path} answered {status}: {content.decode()}")


def overhead(log: str, gate: str | None = None, data: str | None = None, requests: int = 300) -> None:
    """A request's milliseconds through the proxy, less those of the mock alone and of the gate alone."""
    queries, rows = [each.query for each in load_task(log, data, responses=True)][:requests], []
    with _start(gate) as addresses, load(gate) as fitted:
        proxy, mock = map(HTTPConnection, addresses)
        for stream in (False, True):
            times = []
            for query in queries:
                body = _write_chat(query, stream=stream)
                # Both gates are asked once before, so that a model's varying time is not in the difference.
                fitted.ask_many([query])
                proxy.close()  # The service may have closed it meanwhile.
                _fetch(proxy, CHAT, body)
                whole, upstream = (_time(_fetch, each, CHAT, body) for each in (proxy, mock))
                own = _time(fitted.ask_many, [query])
                times.append((whole, upstream, own, whole - upstream - own))
            slow = np.percentile(times, 99, axis=0)[-1]
            rows.append(["streamed" if stream else "whole", len(times), *np.median(times, axis=0), slow])
    columns = [
        "reply",
        "requests",
        "median ms",
        "the mock's",
        "the gate's",
        "added",
        "added, 99th percentile",
    ]
    print(tabulate(rows, columns, floatfmt=".1f"))


def _list_largest() -> list[tuple[bytes, Query | None]]:
    """Bodies of about 1 MB, each with its query. Those with none are past a limit or malformed."""
    sentences = " ".join(f"Item {n} is red." for n in range(199))
    marks, room = "\u0301\u0316", ROOM - 200_000  # The room beside the longest response.
    allowed = [
        Query(
            "What is red?", [f"Item {n} is red. " * (ROOM // 1700) for n in range(100)], response=sentences
        ),
        Query("What is red?", ["It is red. " * (ROOM // 12_000)] * 999, response=sentences * 5),
        Query("What is red?", "It is. " * (ROOM // 7), response="It is red."),
        Query("What is red?", "a" + marks * (room // 4), response="a" + marks * 49_999),
        Query("What is red?", "red " * (room // 4), response="red " * 25_000),
    ]
    refused = [
        _write_chat(Query("What is red?", "It is red.", response="It is. " * (ROOM // 7))),
        b'{"messages":[%s{}]}' % (b"{}," * (ROOM // 3)),
        b'{"messages":[{"content":[%s{}]}]}' % (b"{}," * 19_000),
    ]
    return [*((_write_chat(query), query) for query in allowed), *((body, None) for body in refused)]


def crowd(
    log: str, gate: str | None = None, data: str | None = None, callers: int = 200, seconds: float = 20
) -> None:
    """Each caller asks again at once, even after a 429. One in ten sends only the largest bodies."""
    usual = [(_write_chat(each.query), each.query) for each in load_task(log, data, responses=True)]
    largest = _list_largest()
    decisions: set[tuple[Query, bool, float | None]] = set()

    def call(caller: int) -> Counter[tuple[str, int]]:
        kind, cases = ("usual", usual) if caller % 10 else ("largest", largest)
        statuses: Counter[tuple[str, int]] = Counter()
        for number in count(caller + caller // 10):
            body, query = cases[number % len(cases)]
            with closing(HTTPConnection(address, timeout=120)) as connection:
                status, content = _send(connection, CHAT, body)
            reply = json.loads(content)
            if status == 200 and query:
                (choice,) = reply["choices"]
                shown = choice["message"]["content"] == query.response
                decisions.add((query, shown, choice["saber"]["confidence"]))
            elif not ((400 <= status < 500 or status == 503) and reply["error"]["message"]):
                raise SystemExit(f"error: the service answered {status}: {content[:300]!r}")
            statuses[kind, status] += 1
            if time.monotonic() > end:
                break
        return statuses

    with _start(gate) as (address, _), ThreadPoolExecutor(callers) as pool:
        end, waits = time.monotonic() + seconds, []
        calls = [pool.submit(call, caller) for caller in range(callers)]
        while not all(each.done() for each in calls):
            with closing(HTTPConnection(address)) as connection:
                waits.append(_time(_fetch, connection, "/health"))
            time.sleep(0.1)
        statuses = sum((each.result() for each in calls), Counter[tuple[str, int]]())
    print(tabulate([(*key, n) for key, n in sorted(statuses.items())], ["bodies", "status", "replies"]))
    print(f"/health, {len(waits)} times: median {np.median(waits):.0f} ms, at most {max(waits):.0f} ms")
    wrong = _count_wrong(list(decisions), gate)
    print(f"{wrong} of {len(decisions)} distinct decisions differ from the gate's own")


def _count_wrong(decisions: Sequence[tuple[Query, bool, float | None]], gate: str | None) -> int:
    with load(gate) as fitted:
        answers = fitted.ask_many(query for query, *_ in decisions)
    return sum(
        shown != (answer.answer is not None) or abs((confidence or 0) - (answer.confidence or 0)) > 0.01
        for (_, shown, confidence), answer in zip(decisions, answers, strict=True)
    )


if __name__ == "__main__":
    fire.Fire({"overhead": overhead, "crowd": crowd})
