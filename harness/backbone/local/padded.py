"""This reader serves any architecture, in left-padded batches with the model's own attention and cache."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch

from harness.backbone.local.stream import Outputs, Pass, Stream
from harness.errors import HarnessError

_CACHE_NAMES = ("cache", "past_key_values", "cache_params", "state")


class PaddedReader:
    """A batch is closed once it has started. A stream that ends keeps its row, since caches cannot drop one.

    Without `pads`, each stream of the batch has a pass and a cache of its own.
    """

    can_rewind = False

    def __init__(self, forward: Pass, attention: Any, window: float, pads: bool) -> None:
        self._forward, self._attention, self._window, self._pads = forward, attention, window, pads
        self._streams: list[Stream] = []
        self._batches: list[_Batch] = []

    def make_sort_key(self, streams: Sequence[Stream]) -> list[int]:
        return [-max(len(stream.tokens) for stream in streams)]

    def open(self, streams: Sequence[Stream]) -> bool:
        together = [*self._streams, *streams]
        longest = max(len(s.tokens) for s in together) + max(s.room for s in together)
        if self._streams and (self._batches or not self._pads or longest > self._window):
            return False
        self._streams = together
        return True

    def read(self, streams: Sequence[Stream]) -> Outputs:
        if streams[0].regions:
            raise HarnessError("attention can be read only on the fast path.\nChoose another --backbone.")
        if not self._batches:
            groups = [streams] if self._pads else [[stream] for stream in streams]
            self._batches = [_Batch(self._forward, self._attention, group) for group in groups]
        outputs = [batch.read(streams) for batch in self._batches]
        return Outputs(torch.cat([o.logits for o in outputs]), torch.cat([o.states for o in outputs]))

    def close(self, stream: Stream) -> None:
        self._streams.remove(stream)
        if not self._streams:
            self._batches = []


class _Batch:
    def __init__(self, forward: Pass, attention: Any, streams: Sequence[Stream]) -> None:
        self._forward, self._attention, self._streams = forward, attention, streams
        self._takes = inspect.signature(forward.model.forward).parameters
        self._cache: dict[str, Any] = {}
        self._mask = torch.empty(len(streams), 0, dtype=torch.long)

    def read(self, live: Sequence[Stream]) -> Outputs:
        if not self._cache:  # at the start, and at every step of a model that keeps none
            self._streams = [stream for stream in self._streams if stream in live]
            self._mask = torch.empty(len(self._streams), 0, dtype=torch.long)
        new = [s.tokens[s.done if self._cache else 0 :] or s.tokens[-1:] for s in self._streams]
        width, kept = max(map(len, new)), max(stream.wanted for stream in self._streams)
        tokens = torch.tensor([each[:1] * (width - len(each)) + each for each in new])
        mask = torch.arange(width, 0, -1) <= torch.tensor([[len(each)] for each in new])
        self._mask = torch.cat([self._mask, mask.long()], 1)

        inputs = {"input_ids": tokens}
        if not self._mask.all():
            positions = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -width:]
            inputs |= {"attention_mask": self._mask, "position_ids": positions}
        options: dict[str, Any] = {name: each.to(self._forward.model.device) for name, each in inputs.items()}
        options |= {"logits_to_keep": kept, "use_cache": any(stream.room for stream in self._streams)}
        wanted = [(i, n) for i, s in enumerate(self._streams) if s in live for n in range(-s.wanted, 0)]
        rows, columns = torch.tensor(wanted).T
        output, states = self._forward(
            self._attention,
            (rows + 1) * width + columns,
            **{name: value for name, value in options.items() if name in self._takes},
            **self._cache,
        )
        for stream in self._streams:
            stream.done = len(stream.tokens)
        if output is None:
            return Outputs(torch.empty(len(rows), 0), states)
        self._cache = {name: value for name, value in output.items() if name in _CACHE_NAMES}
        return Outputs(output.logits[rows, columns], states)


@torch.inference_mode()
def ignores_padding(model: Any, attention: Any) -> bool:
    """Tell whether a padded row gives what it gives alone. In some recurrent models it does not."""

    def run_two_steps(*prompts: list[int]) -> torch.Tensor:
        streams = [Stream(prompt, room=1) for prompt in prompts]
        batch = _Batch(Pass(model, (), logits=True), attention, streams)
        batch.read(streams)
        for stream in streams:
            stream.tokens.append(9)
        return batch.read(streams).logits[0].float().softmax(-1)

    try:
        moved = run_two_steps([10, 11, 12]) - run_two_steps([10, 11, 12], list(range(10, 22)))
    except (RuntimeError, TypeError, ValueError, IndexError):  # each model refuses a mask in its own way
        return False
    return bool(moved.abs().sum() < (1e-3 if model.dtype == torch.float32 else 0.1))
