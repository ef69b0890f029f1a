from collections.abc import Sequence

from harness import Backbone, Method, Prediction, Query, register_method


@register_method("vanilla-rag")
class VanillaRag(Method):
    """Plain RAG: put the passage before the question, and trust the answer."""

    exact = ("cf", "kf", "mfs")

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        replies = lm.generate([lm.prompt("ck", query, abstain) for query in queries])
        return [Prediction(reply.text, source="ck") for reply in replies]
