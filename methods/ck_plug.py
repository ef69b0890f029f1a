import math
from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat, PositiveInt

from harness import register_method

from ._shared.mixing import MixedDecoding, State, compute_entropy
from ._shared.options import Share

if TYPE_CHECKING:
    from torch import Tensor


@register_method("ck-plug")
class CkPlug(MixedDecoding):
    """Write an answer that follows the passage where it makes the model surer of the next token, and that
    mixes in memory elsewhere (Bi et al., 2025).

    Only tokens that either path has in its `top_k`, or at `top_share` of its top probability, are considered.
    The context is followed where it divides the entropy by `gain` or more. Elsewhere `alpha` is memory's
    weight: 0.5 is Vanilla RAG, and by default the path of lower entropy weighs more.
    """

    alpha: Share | None = None
    gain: NonNegativeFloat = 2.0
    top_k: PositiveInt = 10
    top_share: Share = 0.01

    def scores(self, c: "Tensor", p: "Tensor", state: State) -> "Tensor":
        dropped = ~(self._find_plausible(c) | self._find_plausible(p))
        c, p = (each.masked_fill(dropped, -math.inf).log_softmax(-1) for each in (c, p))
        hc, hp = compute_entropy(c), compute_entropy(p)
        alpha = hc / (hc + hp) if self.alpha is None else self.alpha
        weighed = alpha * p + (1 - alpha) * (c - p)
        return c.where(hp >= self.gain * hc, weighed).masked_fill(dropped, -math.inf)

    def _find_plausible(self, logprobs: "Tensor") -> "Tensor":
        top = logprobs.topk(min(self.top_k, logprobs.shape[1])).values
        return (logprobs >= top[:, -1:]) | ((logprobs - top[:, :1]).exp() >= self.top_share)
