from typing import TYPE_CHECKING

from harness import register_method

from ._shared.mixing import MixedDecoding, State, compute_entropy
from ._shared.options import Share

if TYPE_CHECKING:
    from torch import Tensor


@register_method("grd")
class GatedReversal(MixedDecoding):
    """Write an answer that follows the passage, unless memory is the surer of the two at the first token on
    which they disagree (Jiang et al., 2026).

    Memory is trusted if its top probability there exceeds `min_prob` and its entropy is the lower. The
    context then keeps `context_share` of the weight at which its top token would overtake memory's.
    """

    min_prob: Share = 0.5
    context_share: Share = 0.25

    def scores(self, c: "Tensor", p: "Tensor", state: State) -> "Tensor":
        a, b = c.argmax(-1, keepdim=True), p.argmax(-1, keepdim=True)
        sure = (p.gather(1, b).exp() > self.min_prob) & (compute_entropy(p) < compute_entropy(c))
        for row, (differ,), (trusted,) in zip(state, (a != b).tolist(), sure.tolist(), strict=True):
            if differ:
                row.setdefault("trusts_memory", trusted)
        trusts_memory = sure.new_tensor([[row.get("trusts_memory", False)] for row in state])

        c_margin, p_margin = c.gather(1, a) - c.gather(1, b), p.gather(1, b) - p.gather(1, a)
        # Where the paths agree this is 0 / 0, and any weight gives their token.
        weight = self.context_share * (p_margin / (c_margin + p_margin)).nan_to_num()
        return p.lerp(c, weight).where(trusts_memory, c)
