"""Set a dry run's estimate beside the real run, from an empty cache.

    python -m tools.benchmarks.dry_run [--method saber,tpc,vanilla-rag] [--limit 16] [any flag of run]

The times leave out Python's imports.
"""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import fire
import sklearn.linear_model  # noqa: F401  # so that no timed run pays for this import
from tabulate import tabulate

import harness
from harness.backbone.checkpoint import find
from harness.backbone.local.backend import LocalBackend
from harness.backbone.opening import register_backend
from harness.backbone.requests import Finished

FIGURES = ("tokens_read", "tokens_written", "tokens_trained", "cache_bytes", "seconds")

counted: Counter[str] = Counter()


class CountingBackend(LocalBackend):
    def run(self, requests: Any, intervention: Any) -> Iterator[Finished]:
        for batch in super().run(requests, intervention):
            for _, response in batch:
                counted.update(tokens_read=response.read, tokens_written=response.written)
            yield batch


def measure(**flags: Any) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        counted.clear()
        started = time.perf_counter()
        rows = harness.run(**flags, cache=folder, out=Path(folder, "results"))
        if flags.get("dry_run"):
            return [sum(row[name] for row in rows) for name in FIGURES]
        seconds, size = time.perf_counter() - started, Path(folder, "calls.sqlite").stat().st_size
    trained = {row["method"]: row.get("cost", {}).get("tokens_trained", 0) for row in rows}
    return [counted["tokens_read"], counted["tokens_written"], sum(trained.values()), size, seconds]


def compare(label: str, changes: dict[str, Any], **flags: Any) -> None:
    """Print the figures of the run with these `changes` to its flags, and then of the run itself."""
    flags = {"task": "demo", "backbone": "smollm2-135m"} | flags
    register_backend("counting")(
        lambda name, config: CountingBackend(find(name), config.device, config.dtype)
    )
    measure(method="vanilla-rag", task="demo", backbone=flags["backbone"], limit=1)  # This warms up.
    figures = zip(FIGURES, measure(**flags | changes), measure(**flags), strict=True)
    rows = [(name, a, b, b / a if a else None) for name, a, b in figures]
    print(tabulate(rows, ["", label, "the run", "ratio"], floatfmt=",.2f"))


if __name__ == "__main__":
    fire.Fire(partial(compare, "estimate", {"dry_run": True}, method="saber,tpc,vanilla-rag", limit=16))
