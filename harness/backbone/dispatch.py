"""The dispatcher makes each call once. It serves what is cached, and gives the rest to a backend."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from harness.backbone.cache import Cache, CacheEntry
from harness.backbone.cost import Meter
from harness.backbone.hooks import Intervention
from harness.backbone.identity import Call, make_key
from harness.backbone.old_entries import admit_old_entries
from harness.backbone.pausing import pause_if_due
from harness.backbone.progress import make_progress_bar, show_progress
from harness.backbone.requests import (
    Array,
    Attend,
    Backend,
    Finished,
    Generate,
    Read,
    Replay,
    Request,
    Response,
    Score,
    Server,
    Unfinished,
    make_not_finite_error,
)
from harness.storage import digest

# How many of a server's replies are read at a time: enough to fill a pass, and few enough that those which
# come meanwhile are soon cached.
_FEWEST_READ, _MOST_READ = 64, 512


class Dispatcher:
    """A dispatcher serves one user of one model. A batch's calls are of one kind, with the same layers."""

    def __init__(
        self, backend: Backend, cache: Cache, user: str, meter: Meter, intervention: Intervention | None
    ) -> None:
        self._backend, self._cache, self._user, self._meter = backend, cache, user, meter
        self._intervention = intervention
        self._intervention_id = None if intervention is None else digest(*intervention.identity())

    def serve(
        self,
        calls: Sequence[Call],
        stage: str,
        meanwhile: Callable[[list["States"]], object] = lambda early: None,
    ) -> list[tuple[Response, "States"]]:
        """Return each call's response and its states, which are read from the cache when they are used.

        While a server writes, the local weights read the replies that have come, and `meanwhile` gets them.
        """
        keys, entries = self._look_up(calls)
        distinct = {key: call for call, key in keys.items()}
        missing = {key: call for key, call in distinct.items() if key not in entries}
        remote = self._backend.card.server and self._intervention is None
        remote = remote and all(isinstance(c, Generate) and c.is_plain_chat for c in missing.values())
        unread: list[States] = []
        for new in self._compute(missing, stage):
            entries |= new
            unread += [States(self, missing[key], entry) for key, entry in new.items() if remote]
            if len(unread) >= _FEWEST_READ:
                some, unread = unread[:_MOST_READ], unread[_MOST_READ:]
                with show_progress(False):
                    self._add_missing_states(some, stage)
                    meanwhile(some)
        served = {
            key: (entries[key].response, States(self, call, entries[key])) for key, call in distinct.items()
        }
        self._add_missing_states([states for _, states in served.values()], stage)
        for key, entry in entries.items():
            self._meter.add(key, distinct[key], entry.response)
        return [served[keys[call]] for call in calls]

    def stream(self, calls: Sequence[Call], stage: str) -> Iterator[tuple[int, Response]]:
        """Yield each call's index and response as soon as it is done, without using the cache."""
        for batch in self._run(calls, stage):
            for index, response in batch:
                self._meter.add(self._make_key(calls[index]), calls[index], response)
                yield index, response

    def read(self, states: Sequence["States"], layer: int) -> list[Array]:
        """Return one layer of a batch's states. Any that were damaged or evicted are computed again."""
        keys = [each.entry.states_key for each in states]
        found = self._cache.get_states(keys, layer)
        lost = {key: each for key, each in zip(keys, states, strict=True) if key not in found}
        for entry, computed in self._compute_states(list(lost.values()), "lost calls"):
            found[entry.states_key] = np.array(computed[layer], np.float32)
        return [found[key] for key in keys]

    def _look_up(self, calls: Sequence[Call]) -> tuple[dict[Call, str], dict[str, CacheEntry]]:
        """Return each call's key, and the entries to serve. A server first checks those of earlier runs."""
        backend, card = self._backend, self._backend.card
        keys = {call: self._make_key(call) for call in dict.fromkeys(calls)}
        distinct = {key: call for call, key in keys.items()}
        unasked = self._cache.find_unasked(distinct)
        entries = admit_old_entries(
            backend, self._cache, self._cache.get(distinct), distinct, self._intervention_id
        )
        if card.server and isinstance(backend, Server) and self._intervention is None:
            # In the order of their keys, the first few are a fair sample.
            earlier = ((distinct[key], entries[key].response) for key in sorted(unasked & entries.keys()))
            outdated = backend.find_outdated({c: reply for c, reply in earlier if isinstance(c, Generate)})
            if self._backend.card != card:
                return self._look_up(calls)
            self._cache.discard([entries.pop(keys[call]) for call in outdated])
        return keys, entries

    def _compute(self, calls: Mapping[str, Call], stage: str) -> Iterator[dict[str, CacheEntry]]:
        keys, left = list(calls), len(calls)
        for batch in self._run(list(calls.values()), stage):
            kept, entries = {}, {}
            for key, response in ((keys[index], response) for index, response in batch):
                if self._may_cache(calls[key], response):
                    kept[key] = response
                else:
                    entries[key] = self._cache.put_temporary(key, response)
            yield entries | self._cache.put(kept)
            if (left := left - len(batch)) and kept:
                pause_if_due()

    def _add_missing_states(self, states: Sequence["States"], stage: str) -> None:
        """A reply from the cache or from a server may come without states, and is read again for them."""
        if wanted := {each.entry.states_key: each for each in states if each}:
            present = self._cache.find_with_states(wanted, list(next(iter(wanted.values()))))
            for _ in self._compute_states([wanted[key] for key in wanted if key not in present], stage):
                pass

    def _compute_states(
        self, states: Sequence["States"], stage: str
    ) -> Iterator[tuple[CacheEntry, Mapping[int, Array]]]:
        """Cache the states, and yield them too, since another process may evict them at once."""
        for batch in self._run([each.make_request() for each in states], f"states of the {stage}"):
            computed = [(states[index].entry, response.states) for index, response in batch]
            self._cache.put_states(computed)
            yield from computed

    def _run(self, requests: Sequence[Any], stage: str) -> Iterator[Finished]:
        if not requests:
            return
        label = f"{self._user}: {stage}" if self._user else stage
        with make_progress_bar(label, len(requests)) as bar:
            for batch in self._backend.run(requests, self._intervention):
                if not all(response.finite for _, response in batch):
                    raise make_not_finite_error(self._backend.card.name, self._backend.card.dtype)
                yield batch
                bar.update(len(batch))

    def _may_cache(self, call: Call, response: Response) -> bool:
        """A server's empty or unfinished reply serves this run alone, and the next run asks again."""
        failed = isinstance(response, Unfinished) or not response.text
        return not (failed and isinstance(call, Generate) and self._backend.card.server)

    def _make_key(self, call: Call) -> str:
        scorer = self._backend.card.scorer if isinstance(call, Score) and self._intervention is None else None
        return make_key(call, self._backend.identify, self._intervention_id, scorer=scorer)


class States(Mapping[int, Array]):
    """This maps each layer to a call's hidden state. It reads them from the cache, so it takes no memory."""

    __slots__ = ("_layers", "call", "dispatcher", "entry")

    def __init__(self, dispatcher: Dispatcher, call: Call, entry: CacheEntry) -> None:
        self.dispatcher, self.call, self.entry = dispatcher, call, entry
        self._layers = call.layers if isinstance(call, Generate | Read | Attend) else ()

    def make_request(self) -> Request | Call:
        """Return the request that computes these states."""
        if not isinstance(self.call, Generate):
            return self.call
        reply = self.entry.response
        return Replay(self.call.prompt, reply.text, tuple(reply.tokens), self._layers)

    def __getitem__(self, layer: int) -> Array:
        if layer not in self._layers:
            raise KeyError(layer)
        return self.dispatcher.read([self], layer)[0]

    def __contains__(self, layer: object) -> bool:
        return layer in self._layers

    def __iter__(self) -> Iterator[int]:
        return iter(self._layers)

    def __len__(self) -> int:
        return len(self._layers)


def stack(states: Sequence[Mapping[int, Array]], layer: int) -> Array:
    """Stack one layer of each call's states. Neighbours of the same kind are read in one query."""

    def find_batch(each: Mapping[int, Array]) -> tuple[Dispatcher, type, list[int]] | None:
        return (
            (each.dispatcher, type(each.call), list(each))
            if isinstance(each, States) and layer in each
            else None
        )

    arrays: list[Array] = []
    for source, group in groupby(states, find_batch):
        some: list[Any] = list(group)
        arrays += source[0].read(some, layer) if source else [each[layer] for each in some]
    return np.array(arrays, np.float32)
