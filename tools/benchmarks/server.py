"""Time SABER's generation against a simulated server's capacity, or against a bare client on a real vLLM.

    python -m tools.benchmarks.server
    python -m tools.benchmarks.server --server http://localhost:8000/v1 --backbone smollm2-135m --instances 8

The simulated server works in steps of fixed length. Each step answers the first 256 sequences that were
waiting when it began. The step is long enough for 2 cores to run both the harness and the server.
Give a real vLLM a fresh start, or the harness finds its prompts in the prefix cache. The harness and the bare
client take turns on it, with new questions in each round. The first round only warms the server up.
"""

import argparse
import asyncio
import socket
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from multiprocessing import Process
from typing import Any
from unittest.mock import patch

import aiohttp
from aiohttp import web

from harness import Decoding, Prompt, Query, load_task, open_backbone
from harness.backbone.server.client import Client, HttpCall
from harness.backbone.server.probe import PROBE
from methods.saber.features import CK_TRACE, PK_TRACE
from methods.saber.method import Saber

BATCH, MODEL = 256, "simulated model"
ROUNDS = 4
# The bodies of the requests that were sent side by side.
Stage = list[dict[str, Any]]


class SimulatedServer:
    """This answers as vLLM does, with 5 tokens for a short answer and 40 for a trace."""

    def __init__(self, step: float) -> None:
        self._step = step
        self._waiting: asyncio.Queue[asyncio.Event] = asyncio.Queue()

    async def serve(self, listener: socket.socket) -> None:
        app = web.Application()
        app.add_routes([web.get("/v1/models", self._list), web.post("/v1/chat/completions", self._chat)])
        await (runner := web.AppRunner(app)).setup()
        await web.SockSite(runner, listener, backlog=2048).start()
        while True:
            batch = [await self._waiting.get()]
            batch += [self._waiting.get_nowait() for _ in range(min(BATCH - 1, self._waiting.qsize()))]
            await asyncio.sleep(self._step)
            for sequence in batch:
                sequence.set()

    async def _list(self, request: web.Request) -> web.Response:
        return web.json_response({"data": [{"id": MODEL, "owned_by": "vllm"}]})

    async def _chat(self, request: web.Request) -> web.Response:
        body = await request.json()
        n, length = body.get("n", 1), 40 if body["temperature"] else 5
        if body["messages"][-1]["content"] != PROBE.text:
            for _ in range(n):
                self._waiting.put_nowait(last := asyncio.Event())
            await last.wait()
        choices = [
            {
                "index": index,
                "message": {"content": word * length},
                "logprobs": {"content": [{"token": word, "logprob": -0.5}] * length},
                "finish_reason": "stop",
            }
            for index, word in enumerate(f" {body['seed'] + k}" for k in range(n))
        ]
        usage = {"prompt_tokens": 200, "completion_tokens": n * length}
        return web.json_response({"choices": choices, "usage": usage})


def run_simulated(listener: socket.socket, step: float) -> None:
    asyncio.run(SimulatedServer(step).serve(listener))


@contextmanager
def start_simulated(step: float) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = Process(target=run_simulated, args=(listener, step))
        server.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            server.kill()


def time_harness(url: str, backbone: str, queries: list[Query]) -> tuple[float, list[Stage]]:
    """Return the seconds for the answers and the traces from an empty cache, and the requests."""
    stages: list[Stage] = []
    saber, post = Saber(), Client.post

    def note(call: HttpCall[Any]) -> HttpCall[Any]:
        stages[-1].append(call.body or {})
        return call

    def record(client: Client, calls: Iterable[HttpCall[Any]]) -> Any:
        stages.append([])
        return post(client, map(note, calls))

    prompts = [Prompt(trace.format(query)) for query in queries for trace in (PK_TRACE, CK_TRACE)]
    sampling = Decoding(
        saber.max_tokens, temperature=saber.temperature, repetition_penalty=saber.repetition_penalty
    )
    with (
        tempfile.TemporaryDirectory() as cache,
        open_backbone(backbone, server=url, cache=cache) as lm,
        patch.object(Client, "post", record),
    ):
        started = time.perf_counter()
        lm.paths(queries)
        lm.sample(prompts, sampling, saber.traces)
        return time.perf_counter() - started, stages


async def time_bare_client(url: str, stages: list[Stage], salt: str) -> float:
    """It keeps 1,000 requests in flight from the start. Its salt hides what vLLM cached for the harness."""
    connector, timeout = aiohttp.TCPConnector(limit=1000), aiohttp.ClientTimeout()
    async with aiohttp.ClientSession(connector=connector, timeout=timeout, raise_for_status=True) as session:

        async def send(body: dict[str, Any]) -> None:
            async with session.post(f"{url}/chat/completions", json=body | {"cache_salt": salt}) as answer:
                await answer.json()

        started = time.perf_counter()
        for stage in stages:
            await asyncio.gather(*map(send, stage))
        return time.perf_counter() - started


def compare_with_bare_client(url: str, backbone: str, rounds: list[list[Query]]) -> None:
    salt, times = uuid.uuid4().hex, []
    for queries in rounds:
        seconds, stages = time_harness(url, backbone, queries)
        times.append((seconds, asyncio.run(time_bare_client(url, stages, salt))))
    for ours, bare in times[1:]:
        print(f"The harness took {ours:.1f} s, and a bare client {bare:.1f} s.")
    ours, bare = map(sum, zip(*times[1:], strict=True))
    print(f"In all, the harness adds {ours / bare - 1:.0%}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--server", help="the URL of a vLLM, in place of the simulated server")
    parser.add_argument("--backbone", default=MODEL)
    parser.add_argument("--instances", type=int, default=2000)
    parser.add_argument("--step", type=float, default=0.7, help="the seconds of a simulated step")
    options = parser.parse_args()
    demo = enumerate(cycle(instance.query for instance in load_task("demo")))
    queries = (Query(f"{number}. {query.question}", query.context) for number, query in demo)
    if options.server:
        rounds = [list(islice(queries, options.instances)) for _ in range(1 + ROUNDS)]
        compare_with_bare_client(options.server, options.backbone, rounds)
        return
    with start_simulated(options.step) as url:
        seconds, stages = time_harness(url, options.backbone, list(islice(queries, options.instances)))
    replies = sum(body.get("n", 1) for stage in stages for body in stage)
    print(f"The harness got {replies:,} replies with {sum(map(len, stages)):,} requests in {seconds:.1f} s.")
    print(f"That is {replies / BATCH * options.step / seconds:.0%} of the server's capacity.")


if __name__ == "__main__":
    main()
