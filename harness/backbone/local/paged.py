"""This fast reader sends the new tokens of all streams through the model's layers in one unpadded row.

Only attention looks across tokens, so only attention is replaced, by transformers' `AttentionInterface`.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from harness.backbone.local.hardware import Budget
from harness.backbone.local.kv_cache import KVCache, page_bytes
from harness.backbone.local.pages import PageTable, count_pages
from harness.backbone.local.shares import compute_shares
from harness.backbone.local.stream import Outputs, Pass, Stream

ATTENTION = "harness_paged"
# A pass that has this many more tokens than its budget is read in pieces. Otherwise the masks of one long
# prompt would grow with the square of its length.
EXCESS = 2048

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
    limits_tokens = False

    def __init__(self, forward: Pass, needs: Sequence[int], budget: Budget) -> None:
        """Size the cache once: enough for the longest job, and within the budget for many at a time."""
        self._forward, self._piece = forward, budget.tokens + EXCESS
        pages = sorted((count_pages(need) + 2 for need in needs), reverse=True)
        # The extra layer is for the pages that a kernel copies.
        affordable = budget.memory // ((forward.depth + 1) * page_bytes(forward.model))
        self._table = PageTable(max(pages[0], min(sum(pages[: budget.sequences]), affordable)))
        self._cache = KVCache(self._table)

    def make_sort_key(self, streams: Sequence[Stream]) -> list[int]:
        """Passes have no padding, so length does not matter. This brings shared prefixes together."""
        return streams[0].tokens

    def open(self, streams: Sequence[Stream]) -> bool:
        return self._table.open(streams)

    def close(self, stream: Stream) -> None:
        self._table.close(stream)

    def read(self, streams: Sequence[Stream]) -> Outputs:
        pieces: list[dict[Stream, range]] = []
        room = 0
        for stream in streams:
            new = range(stream.done, len(stream.tokens))
            while new:
                if not room:
                    pieces.append({})
                    room = self._piece
                pieces[-1][stream], new, room = new[:room], new[room:], max(room - len(new), 0)
        outputs = Outputs.join([self._read_piece(piece) for piece in pieces])
        for stream in streams:
            stream.done = len(stream.tokens)
        return outputs

    def _read_piece(self, piece: Mapping[Stream, range]) -> Outputs | None:
        """Pass these positions of each stream through the model, and give any outputs that are wanted."""
        device = self._forward.model.device
        positions = [np.arange(part.start, part.stop) for part in piece.values()]
        self._cache.plan(list(piece), positions)
        wanted, end = {}, 0
        for stream, part in piece.items():
            end += len(part)
            if (count := min(part.stop - len(stream.tokens) + stream.wanted, len(part))) > 0:
                wanted[stream] = range(end - count, end)
        # A model cannot be asked for no rows at all.
        rows = torch.tensor([row for some in wanted.values() for row in some] or [0])
        shares: list[Tensor] = []

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            mixed = self._cache.attend(layer, query, key, value, scale)
            if parts := [
                compute_shares(
                    query[some], self._cache.gather_keys(layer, s, piece[s].stop), scale, s.regions
                )
                for s, some in wanted.items()
                if s.regions
            ]:
                shares.append(torch.cat(parts).to(device))
            return mixed

        tokens = [token for stream, part in piece.items() for token in stream.tokens[part.start : part.stop]]
        # An intervention's hook on the last MLP must find a row of input for each row of output.
        with (
            nullcontext() if self._forward.intervention else _restrict_to(rows, self._forward.last_block.mlp)
        ):
            output, states = self._forward(
                ATTENTION,
                rows,
                input_ids=torch.tensor([tokens], device=device),
                position_ids=torch.from_numpy(np.concatenate(positions))[None].to(device),
                logits_to_keep=rows.tolist(),
                use_cache=False,
                paged_attention=attend,
            )
        logits = torch.empty(len(rows), 0) if output is None else output.logits[0]
        return Outputs(logits, torch.stack(shares, 1) if shares else states) if wanted else None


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
