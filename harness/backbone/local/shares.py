"""These functions sum each head's attention over a stream's regions. The weights themselves are not kept."""

from collections.abc import Sequence

import torch
from torch import Tensor

# Weights are worked out for this many tokens at a time, so that their memory is linear in the length.
ROWS = 64


def sum_regions(weights: Tensor, regions: Sequence[slice], end: int) -> Tensor:
    """Turn weights [head, row, key] on the last keys before position `end` into sums [row, region, head]."""
    positions = torch.arange(end - weights.shape[-1], end, device=weights.device)
    inside = torch.stack([(region.start <= positions) & (positions < region.stop) for region in regions], 1)
    return (weights.float() @ inside.float()).permute(1, 2, 0)


def compute_shares(queries: Tensor, keys: Tensor, scale: float, regions: Sequence[slice]) -> Tensor:
    """Give `sum_regions` for a stream's last queries [row, head, width] and its keys [key, group, width]."""
    length, groups, _ = keys.shape
    keys = keys.float().permute(1, 2, 0)
    positions = torch.arange(length, device=keys.device)
    shares = []
    for some, places in zip(queries.split(ROWS), positions[-len(queries) :].split(ROWS), strict=True):
        grouped = some.float().transpose(0, 1).reshape(groups, -1, some.shape[-1])
        scores = (grouped @ keys).mul_(scale).view(-1, len(some), length)
        weights = scores.masked_fill_(positions > places[:, None], -torch.inf).softmax(-1)
        shares.append(sum_regions(weights, regions, length))
    return torch.cat(shares)
