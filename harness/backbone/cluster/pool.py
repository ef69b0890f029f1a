"""The pool keeps its workers busy, and redoes what a dead worker left unfinished."""

import logging
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from harness.backbone.cluster import shipping
from harness.backbone.cluster.division import Resources, make_shards
from harness.backbone.cluster.replica import Replica, Setup
from harness.backbone.hooks import Intervention
from harness.backbone.requests import Finished, Request
from harness.errors import HarnessError, Outage

_DEATHS = 3

log = logging.getLogger(__name__)

PLACEMENT_SECONDS = 15


class WorkerLost(Exception):
    """A worker's process or node is gone."""


class Worker:
    """A worker is the driver's hold on one replica: its bundle of resources, and its process.

    The bundle is reserved by itself, which tells a full cluster from a process that is slow to start.
    """

    def __init__(self, bundle: Resources) -> None:
        self._group = ray.util.placement_group([dict(bundle)])
        self.opened = False
        self.replica: Any = (
            ray.remote(Replica)
            .options(
                num_cpus=bundle.get("CPU", 0),
                num_gpus=bundle.get("GPU", 0),
                scheduling_strategy=PlacementGroupSchedulingStrategy(self._group),
            )
            .remote()
        )

    def is_placed(self) -> bool:
        """Tell whether the worker has its bundle of resources, after a short wait for one."""
        return bool(self._group.wait(PLACEMENT_SECONDS))

    def wait_for(self, call: Any) -> Any:
        """Return what a call to the replica returned, or raise what it raised."""
        try:
            while not ray.wait([call], timeout=PLACEMENT_SECONDS)[0]:
                self.check()
            return ray.get(call)
        except RayTaskError as error:
            if isinstance(error.cause, HarnessError):  # No request is at fault if the model does not open.
                raise (type(error.cause) if self.opened else Outage)(str(error.cause)) from None
            raise
        except RayError as error:
            raise WorkerLost(_describe_cause(error)) from error

    def check(self) -> None:
        """Make its calls fail if it lost its node before it started. They would wait for ever."""
        if not self.is_placed():
            self.stop()

    def stop(self) -> None:
        ray.kill(self.replica)
        ray.util.remove_placement_group(self._group)


def _describe_cause(error: RayError) -> str:
    """The report of a failed start is a traceback, which ends with the cause. Others begin with it."""
    lines = str(error).strip().splitlines()
    return (lines[-1] if getattr(error, "actor_init_failed", False) else lines[0]).rstrip(".")


@dataclass
class Shard:
    """A shard holds the requests still unanswered, by index, and counts the workers that died on them."""

    requests: dict[int, Request]
    deaths: int = 0
    ticket: str = field(default_factory=lambda: uuid.uuid4().hex)


class WorkerPool:
    """Ray retries nothing here, so no response can arrive twice."""

    def __init__(self, bundle: Resources, size: int) -> None:
        self._bundle = bundle
        self._workers = [Worker(bundle) for _ in range(size)]
        self._files: shipping.FileRefs | None = None

    def wait_until_placed(self) -> None:
        if not all(worker.is_placed() for worker in self._workers):
            raise Outage(
                f"the cluster has no free room for --workers {len(self._workers)}: other work holds it.\n"
                "Wait for that to end; `ray status` shows what is in use."
            )

    def ask_dtypes(self, device: str) -> set[str]:
        calls = {worker: worker.replica.choose_dtype.remote(device) for worker in self._workers}
        try:
            return {worker.wait_for(call) for worker, call in calls.items()}
        except WorkerLost as error:
            raise Outage(
                f"a worker could not start: {error}.\nCheck that saber-harness is installed on every node."
            ) from error

    def run(
        self, setup: Setup, requests: Sequence[Request], intervention: Intervention | None
    ) -> Iterator[Finished]:
        shards = make_shards(requests, len(self._workers) or 1)
        waiting = deque(Shard({index: requests[index] for index in indices}) for indices in shards)
        busy: dict[Any, tuple[Worker, Shard]] = {}
        while waiting or busy:
            if not self._workers:
                raise Outage(
                    "every worker is lost, and the cluster has no room for another.\n"
                    "Bring its nodes back, then run the same command: finished work is kept."
                )
            engaged = {worker for worker, _ in busy.values()}
            for worker in [worker for worker in self._workers if worker not in engaged][: len(waiting)]:
                work = waiting.popleft()
                busy[self._start(worker, setup, work, intervention)] = worker, work

            call = _wait_for_first(busy)
            worker, work = busy.pop(call)
            try:
                answer = worker.wait_for(call)
            except WorkerLost as error:
                waiting.appendleft(work)
                self._replace(worker, work, error)
                continue
            if answer is False:
                self._files = self._files or shipping.pack(setup.checkpoint)
                busy[worker.replica.open.remote(setup, self._files)] = worker, work
            elif answer is True or not answer:  # now open, or made to drop the shard by another run
                worker.opened = True
                busy[self._start(worker, setup, work, intervention)] = worker, work
            else:
                for index, _ in answer:
                    del work.requests[index]
                if work.requests:
                    busy[worker.replica.advance.remote(work.ticket)] = worker, work
                yield _copy_states(answer)

    def close(self) -> None:
        while self._workers:
            self._workers.pop().stop()

    def _start(self, worker: Worker, setup: Setup, work: Shard, intervention: Intervention | None) -> Any:
        if not worker.opened:
            return worker.replica.open.remote(setup)
        return worker.replica.begin.remote(work.ticket, work.requests, intervention)

    def _replace(self, worker: Worker, work: Shard, error: WorkerLost) -> None:
        if worker in self._workers:
            worker.stop()
            self._workers.remove(worker)
            self._workers.append(Worker(self._bundle))
            if not self._workers[-1].is_placed():
                self._workers.pop().stop()
        work.deaths += 1
        if work.deaths == _DEATHS:
            raise Outage(
                f"{_DEATHS} workers in a row died on the same requests: {error}.\n"
                "If memory ran out, choose fewer --workers or a smaller --backbone. "
                "Every node needs saber-harness installed."
            ) from error
        log.warning(
            "a worker died: its %d unfinished requests are redone, with %d workers",
            len(work.requests),
            len(self._workers),
        )


def _wait_for_first(busy: dict[Any, tuple[Worker, Shard]]) -> Any:
    while not (done := ray.wait(list(busy), timeout=PLACEMENT_SECONDS)[0]):
        for worker, _ in busy.values():
            worker.check()
    return done[0]


def _copy_states(batch: Finished) -> Finished:
    """Arrays arrive as read-only views of the object store, and would pin it."""
    return [(i, replace(r, states={layer: a.copy() for layer, a in r.states.items()})) for i, r in batch]
