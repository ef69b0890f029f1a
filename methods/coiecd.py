import math
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, NonNegativeFloat

from harness import register_method

from ._shared.mixing import MixedDecoding, State

if TYPE_CHECKING:
    from torch import Tensor


@register_method("coiecd")
class Coiecd(MixedDecoding):
    """Write an answer that favours the passage more strongly at the tokens which seem to conflict with memory
    (Yuan et al., 2024).

    Those tokens are within a factor of `ratio` of CK's least probable one, or of its most probable one if
    that has a rival. `alpha` weighs the contrast: at 1, any other token scores as in Vanilla RAG.
    """

    alpha: NonNegativeFloat = 1.0
    ratio: Annotated[float, Field(ge=1)] = 4.0

    def scores(self, c: "Tensor", p: "Tensor", state: State) -> "Tensor":
        head = c > c.amax(-1, keepdim=True) - math.log(self.ratio)
        head &= head.sum(-1, keepdim=True) > 1
        tail = c < c.amin(-1, keepdim=True) + math.log(self.ratio)
        return c.where(head | tail, p) + self.alpha * (c - p)
