"""The scheduler keeps each forward pass full, and hands back every response as soon as it is whole."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import torch

from harness.backbone.local.hardware import Budget, Threads
from harness.backbone.local.jobs import Reading, Writing
from harness.backbone.local.stream import Outputs, Reader
from harness.backbone.requests import Finished, Response

Job = TypeVar("Job", Reading, Writing)


@torch.inference_mode()
def schedule(
    jobs: Mapping[int, Job],
    advance: Callable[[Sequence[Job], Outputs, bool], list[Response | None]],
    reader: Reader,
    budget: Budget,
    threads: Threads,
) -> Iterator[Finished]:
    waiting = deque(sorted(jobs.items(), key=lambda item: reader.make_sort_key(item[1].streams)))
    live: dict[int, Job] = {}
    while waiting or live:
        tokens = sum(stream.wanted for job in live.values() for stream in job.streams)
        while waiting and (reader.limits_tokens or tokens < budget.tokens) and len(live) < budget.sequences:
            if not reader.open(waiting[0][1].streams):
                break
            index, job = waiting.popleft()
            live[index] = job
            tokens += sum(len(stream.tokens) - stream.done for stream in job.streams)

        with threads.limit():
            outputs = reader.read([stream for job in live.values() for stream in job.streams])
            outputs.check_finite()
            responses = zip(live, advance(list(live.values()), outputs, reader.can_rewind), strict=True)
        finished = [(index, response) for index, response in responses if response is not None]
        for index, _ in finished:
            for stream in live.pop(index).streams:
                reader.close(stream)
        if finished:
            yield finished
