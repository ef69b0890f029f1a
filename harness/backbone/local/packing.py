"""Linear layers as oneDNN multiplies them fastest. All of torch's private operators are used here."""

from typing import Any

import torch
from torch import Tensor, nn


class PackedLinear(nn.Module):
    """A linear layer whose weight is stored as oneDNN multiplies it, not rearranged at every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 128)
        self.bias = None if linear.bias is None else linear.bias.detach().clone()

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")
        return y


def can_pack(dtype: torch.dtype) -> bool:
    """Whether this is an x86 CPU that has the number type natively."""
    feature = {torch.float32: "avx2", torch.bfloat16: "avx512_bf16"}.get(dtype, "")
    return bool(torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get(feature))


def pack(model: Any) -> None:
    """Swap every linear layer for a packed one, where that can be done."""
    if can_pack(model.dtype) and all(weight.device.type == "cpu" for weight in model.parameters()):
        for name in [name for name, module in model.named_modules() if type(module) is nn.Linear]:
            model.set_submodule(name, PackedLinear(model.get_submodule(name)))
