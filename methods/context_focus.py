from collections.abc import Sequence
from typing import Any

from pydantic import FiniteFloat, PositiveInt

from harness import Backbone, Capability, Example, Method, Prediction, Query, register_method

from ._shared.probes import choose_layer


@register_method("context-focus")
class ContextFocus(Method):
    """Write an answer while pushing the model's hidden states further in the direction in which reading a
    passage moves them (arXiv 2601.04131).

    The direction is the mean difference that a context makes to the prompt's last state, at `layer` (the
    middle one). `multiplier` times it is added there at every position, and a negative one favours memory.
    Too large a one gives degenerate text, so choose it with `--tune`.
    """

    layer: PositiveInt | None = None
    multiplier: FiniteFloat = 1.0

    @property
    def needs(self) -> set[Capability]:
        return {"states"}

    @property
    def uses_labels(self) -> bool:
        return False

    def prepare(self, lm: Backbone, queries: Sequence[Query]) -> None:
        lm.paths(queries, layers=[self._choose_layer(lm)])

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        layer, self.direction = self._choose_layer(lm), None
        both = lm.paths([e.query for e in (*train, *val) if e.query.context.strip()], layers=[layer])
        if not both:
            return {"warnings": ["no training instance has a context, so nothing is steered"]}
        with_context = lm.stack([paths.ck.states for paths in both], layer)[:, 0]
        without = lm.stack([paths.pk.states for paths in both], layer)[:, 0]
        self.direction = (with_context - without).mean(0)
        return {"layer": layer, "trainable_parameters": len(self.direction)}

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        if self.direction is not None:
            lm = lm.steered({self._choose_layer(lm): self.multiplier * self.direction})
        replies = lm.generate([lm.prompt("ck", query, abstain) for query in queries])
        return [Prediction(reply.text, details={"unparsed": not reply.text}) for reply in replies]

    def _choose_layer(self, lm: Backbone) -> int:
        return self.layer or choose_layer(lm, 0.5)
