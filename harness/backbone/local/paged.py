"""This fast reader sends the new tokens of all streams through the model's layers in one unpadded row.

Only attention looks across tokens, so only attention is replaced, by transformers' `AttentionInterface`.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from harness.backbone.local.kv_cache import KVCache, page_bytes
from harness.backbone.local.pages import PageTable, count_pages
from harness.backbone.local.shares import compute_shares
from harness.backbone.local.stream import Outputs, Pass, Stream

ATTENTION = "harness_paged"

# Each is tested against its own attention. Any other architecture takes the padded reader.
ARCHITECTURES = {
    "gemma3",
    "gemma3_text",
    "gpt2",
    "granite",
    "llama",
    "mistral",
    "mixtral",
    "olmo2",
    "phi3",
    "qwen2",
    "qwen3",
    "qwen3_moe",
    "smollm3",
}


def find_paged_limit(config: Any) -> float:
    """Return the longest sequence that no sliding window and no change of rotary scale affects."""
    text = config.get_text_config()
    if config.model_type not in ARCHITECTURES or getattr(text, "use_bidirectional_attention", False):
        return 0
    return min(getattr(text, "sliding_window", None) or math.inf, find_rescaling_length(text))


def find_rescaling_length(config: Any) -> float:
    """Return the length past which the model changes its rotary scale, for all sequences of a pass."""
    rope = getattr(config, "rope_parameters", None) or {}
    longrope = rope.get("rope_type") == "longrope"
    return (rope.get("original_max_position_embeddings") if longrope else None) or math.inf


class PagedReader:
    can_rewind = True

    def __init__(self, forward: Pass, needs: Sequence[int], sequences: int, memory: int) -> None:
        """Size the cache once: enough for the longest job, and within `memory` for many at a time."""
        self._forward = forward
        pages = sorted((count_pages(need) + 2 for need in needs), reverse=True)
        affordable = memory // (forward.depth * page_bytes(forward.model))
        self._table = PageTable(max(pages[0], min(sum(pages[:sequences]), affordable)))
        self._cache = KVCache(self._table)

    def make_sort_key(self, streams: Sequence[Stream]) -> list[int]:
        """Passes have no padding, so length does not matter. This brings shared prefixes together."""
        return streams[0].tokens

    def open(self, streams: Sequence[Stream]) -> bool:
        return self._table.open(streams)

    def close(self, stream: Stream) -> None:
        self._table.close(stream)

    def read(self, streams: Sequence[Stream]) -> Outputs:
        device = self._forward.model.device
        positions = [np.arange(stream.done, len(stream.tokens)) for stream in streams]
        self._cache.plan(streams, positions)
        ends = dict(zip(streams, np.cumsum(list(map(len, positions))).tolist(), strict=True))
        rows = torch.tensor([row for s, end in ends.items() for row in range(end - s.wanted, end)])
        shares: list[Tensor] = []

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            mixed = self._cache.attend(layer, query, key, value, scale)
            if streams[0].regions:
                parts = []
                for s, end in ends.items():
                    keys = self._cache.gather_keys(layer, s)
                    parts.append(compute_shares(query[end - s.wanted : end], keys, scale, s.regions))
                shares.append(torch.cat(parts).to(device))
            return mixed

        # An intervention's hook on the last MLP must find a row of input for each row of output.
        with (
            nullcontext() if self._forward.intervention else _restrict_to(rows, self._forward.last_block.mlp)
        ):
            output, states = self._forward(
                ATTENTION,
                rows,
                input_ids=torch.tensor([[t for s in streams for t in s.tokens[s.done :]]], device=device),
                position_ids=torch.from_numpy(np.concatenate(positions))[None].to(device),
                logits_to_keep=rows.tolist(),
                use_cache=False,
                paged_attention=attend,
            )
        for stream in streams:
            stream.done = len(stream.tokens)
        logits = torch.empty(len(rows), 0) if output is None else output.logits[0]
        return Outputs(logits, torch.stack(shares, 1) if shares else states)


@contextmanager
def _restrict_to(rows: Tensor, mlp: Any) -> Iterator[None]:
    """No later block reads the other tokens, so the last one's feed-forward part leaves them out."""
    shapes = []

    def narrow(_: Any, inputs: tuple[Tensor]) -> Tensor:
        shapes.append(inputs[0].shape)
        return inputs[0][:, rows]

    def widen(_: Any, _inputs: Any, output: Tensor) -> Tensor:
        return output.new_zeros(shapes.pop()).index_copy_(1, rows.to(output.device), output)

    with mlp.register_forward_pre_hook(narrow), mlp.register_forward_hook(widen):
        yield


def _attend(module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, **kwargs: Any) -> Any:
    scale = kwargs.get("scaling") or query.shape[-1] ** -0.5
    tokens_first = (tensor[0].transpose(0, 1) for tensor in (query, key, value))
    return kwargs["paged_attention"](module.layer_idx, *tokens_first, scale)[None], None


AttentionInterface.register(ATTENTION, _attend)
