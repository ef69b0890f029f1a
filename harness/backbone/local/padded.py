"""This reader serves any architecture, in left-padded batches with the model's own attention and cache."""

import inspect
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from harness.backbone.local.hardware import Budget
from harness.backbone.local.kv_cache import page_bytes
from harness.backbone.local.pages import count_pages
from harness.backbone.local.shares import ROWS, sum_regions
from harness.backbone.local.stream import Outputs, Pass, Stream
from harness.errors import HarnessError

_CACHE_NAMES = ("cache", "past_key_values", "cache_params", "state")


class PaddedReader:
    """A batch is closed once it has started. Without `pads`, each stream has a pass and a cache of its own.

    With a `budget`, prompts are read in pieces of its tokens, so a batch can grow until it fills its memory.
    """

    can_rewind = False

    def __init__(
        self, forward: Pass, attention: Any, window: float, pads: bool, budget: Budget | None
    ) -> None:
        self._forward, self._attention, self._window, self._pads = forward, attention, window, pads
        self._budget, self.limits_tokens = budget, budget is not None
        self._streams: list[Stream] = []
        self._batches: list[_Batch] = []

    def make_sort_key(self, streams: Sequence[Stream]) -> list[int]:
        return [-max(len(stream.tokens) for stream in streams)]

    def open(self, streams: Sequence[Stream]) -> bool:
        if self._streams and (self._batches or not self._pads or not self._fit(streams)):
            return False
        self._streams += streams
        return True

    def read(self, streams: Sequence[Stream]) -> Outputs:
        if not self._batches:
            groups = [streams] if self._pads else [[stream] for stream in streams]
            piece = self._budget.tokens if self._budget else None
            self._batches = [_Batch(self._forward, self._attention, group, piece) for group in groups]
        return Outputs.join(batch.read(streams) for batch in self._batches)

    def close(self, stream: Stream) -> None:
        self._streams.remove(stream)
        if not self._streams:
            self._batches = []

    def _fit(self, streams: Sequence[Stream]) -> bool:
        together = [*self._streams, *streams]
        width = max(len(stream.tokens) for stream in together)
        longest = width + max(stream.room for stream in together)
        if longest > self._window:
            return False
        if not self._budget or len(together) * width <= self._budget.tokens:
            return True
        mostly_padding = 2 * max(len(stream.tokens) for stream in streams) < width
        # One layer at a time is copied to add tokens to it, and then once for each head that shares its keys.
        config = self._forward.model.config.get_text_config()
        heads = config.num_attention_heads
        sharing = heads // (getattr(config, "num_key_value_heads", None) or heads)
        pages = len(together) * count_pages(longest) * (self._forward.depth + 1 + sharing)
        return not mostly_padding and pages * page_bytes(self._forward.model) <= self._budget.memory


class _Batch:
    """With `piece`, a pass has at most about that many tokens, and a stream that ends leaves the cache.

    Not every model's cache allows those two things. Without `piece`, a stream that ends keeps its row.
    """

    def __init__(self, forward: Pass, attention: Any, streams: Sequence[Stream], piece: int | None) -> None:
        self._forward, self._attention, self._streams, self._piece = forward, attention, streams, piece
        self._takes = inspect.signature(forward.model.forward).parameters
        self._cache: dict[str, Any] = {}
        self._mask = torch.empty(len(streams), 0, dtype=torch.long)

    def read(self, streams: Sequence[Stream]) -> Outputs:
        live = set(streams)
        if self._piece or not self._cache:  # it is empty at the start, and always in a model that keeps none
            self._keep_rows([row for row, stream in enumerate(self._streams) if stream in live])
        new = [s.tokens[s.done if self._cache else 0 :] or s.tokens[-1:] for s in self._streams]
        width = max(map(len, new))
        tokens = torch.tensor([each[:1] * (width - len(each)) + each for each in new])
        mask = torch.arange(width, 0, -1) <= torch.tensor([[len(each)] for each in new])
        counts = [stream.wanted if stream in live else 0 for stream in self._streams]
        wanted = torch.arange(width, 0, -1) <= torch.tensor(counts)[:, None]

        pieces = self._cut(width, width - max(counts))
        outputs = Outputs.join(self._read_piece(tokens[:, p], mask[:, p], wanted[:, p]) for p in pieces)
        for stream in self._streams:
            stream.done = len(stream.tokens)
        order = torch.cat([wanted[:, piece].nonzero()[:, 0] for piece in pieces]).argsort(stable=True)
        return Outputs(outputs.logits[order], outputs.states[order]) if len(pieces) > 1 else outputs

    def _keep_rows(self, rows: list[int]) -> None:
        if len(rows) < len(self._streams):
            for cache in self._cache.values():
                cache.reorder_cache(torch.tensor(rows))
        self._streams = [self._streams[row] for row in rows]
        self._mask = self._mask[rows, : None if self._cache else 0]

    def _cut(self, width: int, first_wanted: int) -> list[slice]:
        """Divide the columns into pieces. Those whose weights of attention are wanted get small ones."""
        if not self._piece:
            return [slice(0, width)]
        step, small = (math.ceil(tokens / len(self._streams)) for tokens in (self._piece, ROWS))
        turn = first_wanted if self._streams[0].regions else width
        cuts = [*range(0, turn, step), *range(turn, width, small), width]
        return [slice(*ends) for ends in pairwise(cuts)]

    def _read_piece(self, tokens: Tensor, mask: Tensor, wanted: Tensor) -> Outputs | None:
        width, (rows, columns) = tokens.shape[1], wanted.nonzero().T
        self._mask = torch.cat([self._mask, mask.long()], 1)
        inputs = {"input_ids": tokens}
        if not self._mask.all():
            positions = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -width:]
            inputs |= {"attention_mask": self._mask, "position_ids": positions}
        options: dict[str, Any] = {name: each.to(self._forward.model.device) for name, each in inputs.items()}
        options["logits_to_keep"] = max(int(wanted.any(0).sum()), 1)
        options["use_cache"] = bool(self._piece) or any(stream.room for stream in self._streams)
        weighing = bool(self._streams[0].regions and len(rows))
        output, states = self._forward(
            "eager" if weighing else self._attention,
            rows * width + columns,
            **{name: value for name, value in options.items() if name in self._takes},
            **({"output_attentions": True} if weighing else {}),
            **self._cache,
        )
        if output is None:
            return Outputs(torch.empty(len(rows), 0), states)
        self._cache = {name: value for name, value in output.items() if name in _CACHE_NAMES}
        if weighing:
            states = self._sum_weights(output.get("attentions", ()), wanted)
        return Outputs(output.logits[rows, columns - width], states) if len(rows) else None

    def _sum_weights(self, layers: Sequence[Tensor | None], wanted: Tensor) -> Tensor:
        """Turn each layer's weights [stream, head, column, key] into the shares at the wanted columns."""
        streams = list(enumerate(zip(self._streams, self._mask.sum(1).tolist(), strict=True)))
        shares = [
            torch.cat(
                [sum_regions(weights[i][:, wanted[i]], s.regions, end) for i, (s, end) in streams]
            ).cpu()
            for weights in layers
            if weights is not None and weights.ndim == 4
        ]
        if not shares:
            raise HarnessError(
                f"a {self._forward.model.config.model_type} model gives no attention weights.\n"
                "Choose another --backbone, or a method that does not read attention."
            )
        return torch.stack(shares, 1)


@torch.inference_mode()
def ignores_padding(model: Any, attention: Any, piece: int | None = None) -> bool:
    """Tell whether a padded row gives what it gives alone. In some recurrent models it does not.

    With `piece`, the batch is also read in pieces, and its other row is then dropped.
    """

    def run_two_steps(prompts: list[list[int]], piece: int | None) -> Tensor:
        streams = [Stream(prompt, room=1) for prompt in prompts]
        batch = _Batch(Pass(model, (), logits=True), attention, streams, piece)
        batch.read(streams)
        streams[-1].tokens.append(9)
        return batch.read(streams[-1:]).logits[0].float().softmax(-1)

    try:
        moved = run_two_steps([[10, 11, 12]], None) - run_two_steps([[*range(10, 22)], [10, 11, 12]], piece)
    except (AttributeError, RuntimeError, TypeError, ValueError, IndexError):  # each refuses in its own way
        return False
    return bool(moved.abs().sum() < (1e-3 if model.dtype == torch.float32 else 0.1))
