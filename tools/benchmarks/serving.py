"""Measure `serve` over real HTTP on loopback, on questions that are all distinct, and so never cached.

python -m tools.benchmarks.serving throughput TASK [--methods tpc,likelihood,word-overlap] [--seconds 10]
    [--characters N]
python -m tools.benchmarks.serving soak TASK [--requests 10000] [--cache-size 10MB]

TASK is a task or a file, with gold answers and some thousands of questions. Each caller asks again as soon as
it has a reply. A judge's response is a gold answer: by turns the right one and another question's.
"""

import json
import random
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import fire
import numpy as np
import psutil
from tabulate import tabulate

from harness import fit, load_task
from harness.backbone.cache.folder import measure_sizes
from harness.plugins.method import METHODS

Body = dict[str, Any]

CALLERS = 16
_TO_FIT = 20


@dataclass(frozen=True)
class Served:
    address: str
    process: psutil.Process

    def latencies(self, bodies: Sequence[Body], callers: int, seconds: float = np.inf) -> list[float]:
        """Of each request, until the bodies or the seconds run out."""
        waiting: SimpleQueue[Body] = SimpleQueue()
        for body in bodies:
            waiting.put(body)
        end = time.perf_counter() + seconds

        def call(_: int) -> list[float]:
            found = []
            with closing(HTTPConnection(self.address)) as connection, suppress(Empty):
                while (start := time.perf_counter()) < end:
                    connection.request("POST", "/v1/ask", json.dumps(waiting.get_nowait()).encode())
                    reply = connection.getresponse()
                    content = reply.read()
                    if reply.status != 200:
                        raise SystemExit(f"error: the service answered {reply.status}: {content.decode()}")
                    found.append(time.perf_counter() - start)
            return found

        with ThreadPoolExecutor(callers) as pool:
            return [each for found in pool.map(call, range(callers)) for each in found]


@contextmanager
def start_service(*arguments: str | Path) -> Iterator[Served]:
    command = [sys.executable, "-m", "harness", "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            for line in process.stderr or ():
                said += line
                if line.endswith("is ready\n"):
                    break
            else:
                raise SystemExit(said)
            Thread(target=list, args=[process.stderr], daemon=True).start()  # A full pipe would stop it.
            yield Served(said.partition("listening on http://")[2].split()[0], psutil.Process(process.pid))
        finally:
            process.terminate()
            process.wait()


def _log(task: str, data: str | None, characters: int | None) -> list[Body]:
    """One row for each question, in a random order, with each passage cut to so many characters."""
    instances = list({instance.question: instance for instance in load_task(task, data=data)}.values())
    random.Random(0).shuffle(instances)
    return [
        {"question": each.question, "context": [passage[:characters] for passage in each.passages]}
        | {"answers": each.answers, "response": instances[at - at % 2].answers[0]}
        for at, each in enumerate(instances)
    ]


def _fit(method: str, log: list[Body], folder: Path, **flags: Any) -> list[Body]:
    """Fit on the first few rows, which is enough for a timing. The rest are returned as requests."""
    file = folder.with_suffix(".jsonl")
    file.write_text("".join(json.dumps(row) + "\n" for row in log[:_TO_FIT]))
    fit(method, file, folder, cache=folder.with_suffix(".cache"), set="tau=0.5", **flags)
    sent = ["question", "context", *(["response"] if METHODS.get(method).judges_responses else [])]
    return [{key: row[key] for key in sent} for row in log[_TO_FIT:]]


def throughput(
    task: str,
    methods: str | Sequence[str] = ("tpc", "likelihood", "word-overlap"),
    backbone: str = "smollm2-135m",
    seconds: float = 10,
    characters: int | None = None,
    data: str | None = None,
) -> None:
    """One caller, then sixteen on other questions, for `seconds` each. `characters` cuts each passage."""
    log, rows = _log(task, data, characters), []
    for method in methods.split(",") if isinstance(methods, str) else methods:
        with TemporaryDirectory() as scratch:
            bodies = _fit(method, log, Path(scratch, "fitted"), backbone=backbone)
            with start_service(Path(scratch, "fitted")) as served:
                rates = []
                for callers, share in ((1, bodies[::2]), (CALLERS, bodies[1::2])):
                    start = time.perf_counter()
                    found = served.latencies(share, callers, seconds)
                    rates.append(len(found) / (time.perf_counter() - start))
                    median, slow = 1000 * np.percentile(found, [50, 99])
                    rows.append([method, callers, len(found), rates[-1], rates[-1] / rates[0], median, slow])
    columns = ["method", "callers", "requests", "per second", "times one caller's", "median ms", "99th ms"]
    print(tabulate(rows, columns, floatfmt=".1f"))


def soak(task: str, requests: int = 10_000, cache_size: str = "10MB", data: str | None = None) -> None:
    """Memory and the cache, for saber-fast on a tiny random model, with short passages and replies."""
    from tools.benchmarks import random_models

    config = random_models.scaled("Llama-3.1-8B", 0)
    config.update({"head_dim": 16, "num_hidden_layers": 2})
    with TemporaryDirectory() as scratch:
        folder, cache, prompt = (Path(scratch, name) for name in ("fitted", "cache", "brief.toml"))
        prompt.write_text("max_tokens = 4")
        backbone = random_models.save(Path(scratch, "model"), config)
        bodies = _fit(
            "saber-fast", _log(task, data, characters=100), folder, backbone=backbone, prompt=prompt
        )
        distinct = (b | {"question": f"{n}. {b['question']}"} for n, b in enumerate(cycle(bodies)))
        with start_service(folder, "--cache", str(cache), "--cache-size", cache_size) as served:
            rows, done = [], 0
            for _ in range(10):
                done += len(served.latencies(list(islice(distinct, requests // 10)), CALLERS))
                rows.append(
                    [done, served.process.memory_info().rss / 1e6, sum(measure_sizes(cache).values()) / 1e6]
                )
    print(tabulate(rows, ["requests", "memory, MB", "cache, MB"], floatfmt=".1f"))


if __name__ == "__main__":
    fire.Fire({"throughput": throughput, "soak": soak})
