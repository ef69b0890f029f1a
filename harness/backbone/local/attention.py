"""These kernels attend over pages of keys and values [page, head, slot, width], by torch's fused attention.

A kernel serves some rows of a pass. For each row, `pages` lists the pages that it attends to and `seen` how
many slots of each. What a kernel derives from those is worked out once, for all layers.

Scores must never be rounded to 16 bits: Qwen2.5's run into the thousands, and differ by less than one.
"""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from harness.backbone.local.pages import PAGE


class Kernel(Protocol):
    def __call__(self, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        """Takes and returns [row, head, width]."""


def make_mask(seen: Tensor, dtype: torch.dtype) -> Tensor:
    """Return a mask [row, slot], with 0 for each slot that is seen and -inf for the rest."""
    unseen = torch.arange(PAGE, device=seen.device) >= seen[..., None]
    return torch.zeros_like(unseen, dtype=dtype).masked_fill_(unseen, -torch.inf).flatten(1)


def merge_pages(pages: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """Return the pages that any row attends to, and how many slots of each page every row sees."""
    union = pages[seen > 0].unique()
    columns = torch.searchsorted(union, pages).clamp_(max=len(union) - 1)
    return union, seen.new_zeros(len(seen), len(union)).scatter_add_(1, columns, seen)


class Prefill:
    """This serves neighbouring tokens of prompts. They see mostly the same pages, which are gathered once."""

    def __init__(self, pages: Tensor, seen: Tensor, query: Tensor, keys: Tensor) -> None:
        self._pages, seen = merge_pages(pages, seen)
        self._mask = make_mask(seen, query.dtype)

    def __call__(self, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        rows, heads, width = query.shape
        shape = (keys.shape[1], heads // keys.shape[1], -1, width)
        gathered = (each.transpose(0, 1)[:, self._pages].flatten(1, 2) for each in (keys, values))
        keys, values = (each.to(query.dtype).contiguous()[:, None].expand(shape) for each in gathered)
        mixed = F.scaled_dot_product_attention(
            query.transpose(0, 1).reshape(shape), keys, values, self._mask, scale=scale
        )
        return mixed.reshape(heads, rows, width).transpose(0, 1)


class Decode:
    """This serves tokens being generated. Fused attention cannot read pages in place, so it copies them.

    A stream's pages are copied once, for all its draft tokens and all the heads that share keys. Streams of
    about one length go together, and no copy has more pages than one layer's cache, as the budget assumes.
    """

    def __init__(self, pages: Tensor, seen: Tensor, query: Tensor, keys: Tensor) -> None:
        size, groups = keys.shape[:2]
        # The rows of one stream are neighbours, and have the same pages.
        ends = F.pad((pages[1:] != pages[:-1]).any(1), (0, 1), value=True).nonzero()[:, 0] + 1
        counts = ends.diff(prepend=ends.new_zeros(1))
        # Each stream repeats its last row, to have as many as the one with the longest draft.
        rows = (ends - counts)[:, None] + torch.arange(int(counts.max()), device=pages.device)
        rows = rows.minimum(ends[:, None] - 1)
        lengths, order = (seen[ends - 1] > 0).sum(1).sort(descending=True)
        self._batches: list[tuple[Tensor, Tensor, Tensor]] = []
        while len(order):
            most = int(lengths[0])
            count = min(size // most, int((2 * lengths > most).sum()))
            some, lengths, order = rows[order[:count]], lengths[count:], order[count:]
            tiles = pages[some[:, :1], :most] * groups + torch.arange(groups, device=pages.device)[:, None]
            mask = make_mask(seen[some.flatten(), :most], query.dtype).unflatten(0, some.shape)
            self._batches.append((some, tiles, mask.repeat_interleave(query.shape[1] // groups, 1)[:, None]))

    def __call__(self, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        query = query.unflatten(1, (keys.shape[1], -1))
        mixed = torch.empty_like(query)
        for rows, tiles, mask in self._batches:
            part = F.scaled_dot_product_attention(
                query[rows].transpose(1, 2).flatten(2, 3),
                keys.flatten(0, 1)[tiles].flatten(2, 3).to(query.dtype),
                values.flatten(0, 1)[tiles].flatten(2, 3).to(query.dtype),
                mask,
                scale=scale,
            )
            mixed[rows] = part.unflatten(2, (rows.shape[1], -1)).transpose(1, 2)
        return mixed.flatten(1, 2)
