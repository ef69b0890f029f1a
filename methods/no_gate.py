"""A control for gates: the system as it is without one."""

from collections.abc import Sequence

from harness import Backbone, Method, Prediction, Query, register_method


@register_method("no-gate")
class NoGate(Method):
    """A control that shows every response, as a system with no gate does."""

    control = True
    judges_responses = True

    @property
    def uses_backbone(self) -> bool:
        return False

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        return [Prediction(query.response) for query in queries]
