from collections.abc import Sequence

from harness import Backbone, Method, Prediction, Query, register_method


@register_method("closed-book")
class ClosedBook(Method):
    """Answer from memory, and ignore the passage."""

    exact = ("cf", "kf", "mfs")

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        replies = lm.generate([lm.prompt("pk", query, abstain) for query in queries])
        return [Prediction(reply.text, source="pk") for reply in replies]
