"""A CPU that lacks a 16-bit number type multiplies its matrices in float32, and rounds the product.

Hardware that has the type also sums in float32, so the results agree. torch's own way is many times slower.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from harness.backbone.local.hardware import is_native_on_cpu

_ROWS = 512  # A weight is widened in pieces, which take little memory and stay in the CPU's cache.


def widen_products(model: Any) -> AbstractContextManager[Any]:
    """Widen the matrix products in this context, if the model's device needs it."""
    emulated = model.device.type == "cpu" and not is_native_on_cpu(model.dtype)
    return _Widening() if emulated and not getattr(model, "is_quantized", False) else nullcontext()


class _Widening(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if kwargs:
            return func(*args, **kwargs)
        if func is F.linear:
            return _apply_linear(*args)
        if func in (torch.matmul, torch.bmm, torch.addmm, Tensor.matmul, Tensor.__matmul__):
            return func(*(each.float() for each in args)).to(args[0].dtype)
        return func(*args)


def _apply_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    wide = x.float()
    product = torch.cat([F.linear(wide, piece.float()) for piece in weight.split(_ROWS)], -1)
    return (product if bias is None else product.add_(bias)).to(x.dtype)
