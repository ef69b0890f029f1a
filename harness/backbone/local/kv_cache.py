"""The pages of keys and values, each layer's on that layer's device, and a pass's attention over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from harness.backbone.local import attention, cpu_attention
from harness.backbone.local.attention import Kernel
from harness.backbone.local.pages import PAGE, PageTable
from harness.backbone.local.stream import Stream

MakeKernel = Callable[[Tensor, Tensor, Tensor, Tensor], Kernel]


@dataclass(frozen=True)
class Kernels:
    """The kernels for one kind of device, and the most rows that each takes at a time."""

    prefill: MakeKernel
    prefill_rows: int
    decode: MakeKernel
    decode_rows: int
    cpu_keys: bool = False  # whether keys are kept as `cpu_attention` wants them, and not as values are


FUSED = Kernels(attention.Prefill, 1024, attention.Decode, 8192)
_CPU = Kernels(attention.Prefill, 128, cpu_attention.Decode, 4096, cpu_keys=True)
_CPU_BFLOAT16 = Kernels(cpu_attention.Prefill, 128, cpu_attention.Decode, 4096, cpu_keys=True)


def kernels_for(device: torch.device, dtype: torch.dtype) -> Kernels:
    if device.type != "cpu":
        return FUSED
    return _CPU_BFLOAT16 if dtype == torch.bfloat16 else _CPU


def page_bytes(model: Any) -> int:
    """The size of one page in one layer."""
    config = model.config.get_text_config()
    groups = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    key_size = 4 if kernels_for(model.device, model.dtype).cpu_keys else model.dtype.itemsize
    return int(groups * width * PAGE * (key_size + model.dtype.itemsize))


@dataclass(frozen=True)
class _Route:
    """On one device: the page and the slot of each new token, and the kernel for each range of rows."""

    page: Tensor
    slot: Tensor
    kernels: list[tuple[slice, Kernel]]


class KVCache:
    def __init__(self, table: PageTable) -> None:
        self._table = table
        self._layers: dict[int, tuple[Tensor, Tensor]] = {}
        self._new_pages = slice(0, 0)

    def plan(self, streams: Sequence[Stream], positions: Sequence[NDArray[Any]]) -> None:
        """Work out, for the next pass, which pages each new token sees and how many slots of each."""
        counts, flat = list(map(len, positions)), np.concatenate(positions)
        starting = (
            i for i, stream in enumerate(streams) if stream.done == self._table.holdings[stream].shared
        )
        decoding = next(starting, len(streams))
        self._decoding, self._prompts = sum(counts[:decoding]), counts[decoding:]
        holdings = [self._table.grow(stream) for stream in streams]
        self._new_pages = slice(self._new_pages.stop, self._table.touched)

        most = max(len(holding.pages) for holding in holdings)
        pages = np.zeros((len(streams), most), np.int64)
        bounds = np.full((len(streams), most + 1), flat.max() + 1)
        for index, holding in enumerate(holdings):
            pages[index, : len(holding.pages)] = holding.pages
            bounds[index, : len(holding.pages)] = holding.starts
        self._pages = torch.from_numpy(pages.repeat(counts, 0))
        self._seen = torch.from_numpy(np.diff(np.minimum(bounds.repeat(counts, 0), flat[:, None] + 1)))
        self._routes: dict[torch.device, _Route] = {}

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Takes and returns [token, head, width]. Writing comes first, so streams of one pass can share."""
        if layer not in self._layers:
            self._layers[layer] = self._allocate(value)
        keys, values = self._layers[layer]
        if query.device not in self._routes:
            self._routes[query.device] = self._route(query, keys)
        route = self._routes[query.device]
        for pages, new in ((keys, key), (values, value)):
            pages[self._new_pages] = 0  # a slot that is masked out still has to hold a finite number
            pages[route.page, :, route.slot] = new.to(pages.dtype)
        return torch.cat([kernel(query[rows], keys, values, scale) for rows, kernel in route.kernels])

    def gather_keys(self, layer: int, stream: Stream, end: int) -> Tensor:
        """Return a copy of the keys [token, head, width] of a stream's first `end` tokens."""
        holding, (keys, _) = self._table.holdings[stream], self._layers[layer]
        counts = np.diff([*holding.starts, len(stream.tokens)])
        slots = np.arange(len(stream.tokens)) - np.repeat(holding.starts, counts)
        pages = np.repeat(holding.pages, counts)
        return keys[torch.from_numpy(pages[:end]), :, torch.from_numpy(slots[:end])]

    def _allocate(self, like: Tensor) -> tuple[Tensor, Tensor]:
        _, groups, width = like.shape
        values = like.new_empty(self._table.size, groups, PAGE, width)
        if kernels_for(like.device, like.dtype).cpu_keys:
            return torch.empty(self._table.size, groups, width, PAGE).mT, values
        return torch.empty_like(values), values

    def _route(self, query: Tensor, keys: Tensor) -> _Route:
        pages, seen = self._pages.to(query.device), self._seen.to(query.device)
        last = (seen > 0).sum(1, keepdim=True) - 1
        use = kernels_for(query.device, query.dtype)
        blocks = [(rows, use.decode) for rows in _blocks(0, [self._decoding], use.decode_rows)]
        blocks += [(rows, use.prefill) for rows in _blocks(self._decoding, self._prompts, use.prefill_rows)]
        kernels = [(rows, make(pages[rows], seen[rows], query, keys)) for rows, make in blocks]
        return _Route(pages.gather(1, last)[:, 0], seen.gather(1, last)[:, 0] - 1, kernels)


def _blocks(start: int, counts: Sequence[int], most: int) -> list[slice]:
    """Ranges of at most `most` rows. Only short streams share one, as its rows work on each other's pages."""
    blocks: list[slice] = []
    for count in filter(None, counts):
        if blocks and start + count - blocks[-1].start <= most:
            blocks[-1] = slice(blocks[-1].start, start + count)
        else:
            parts = -(-count // most)
            blocks += [
                slice(start + count * n // parts, start + count * (n + 1) // parts) for n in range(parts)
            ]
        start += count
    return blocks
