from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat

from harness import LogitsRule, register_method

from ._shared.mixing import Mixing, State

if TYPE_CHECKING:
    from torch import Tensor


class Contrast(LogitsRule):
    alpha: float

    def __call__(self, first: "Tensor", second: "Tensor", state: State) -> "Tensor":
        return first + self.alpha * (first - second)

    def identity(self) -> Sequence[object]:
        return ["cad", self.alpha]  # the key under which users' caches hold its replies


class AdaptiveContrast(LogitsRule):
    def __call__(self, first: "Tensor", second: "Tensor", state: State) -> "Tensor":
        from torch.special import entr

        p, q = first.exp(), second.exp()
        divergence: Tensor = (entr((p + q) / 2) - (entr(p) + entr(q)) / 2).sum(-1, keepdim=True)
        return first + divergence * (first - second)

    def identity(self) -> Sequence[object]:
        return ["adacad", 1.0]  # likewise


@register_method("cad")
class Cad(Mixing):
    """Write an answer that favours the tokens which the passage makes more likely (Shi et al., 2024)."""

    alpha: NonNegativeFloat = 1.0

    def _make_rule(self) -> LogitsRule:
        return Contrast(alpha=self.alpha)


@register_method("adacad")
class AdaCad(Mixing):
    """Favour the passage as cad does, but only as far as it disagrees with memory (Wang et al., 2025).

    At each step, alpha is the Jensen-Shannon divergence of the two distributions.
    """

    def _make_rule(self) -> LogitsRule:
        return AdaptiveContrast()
