from collections.abc import Sequence

from pydantic import PositiveInt

from harness import Backbone, Decoding, Method, Prediction, Prompt, Query, register_method

from ._shared.verdicts import follow_verdict, format_choices

PROMPT = (
    "Context: {0.context}\n\nQuestion: {0.question}\n\nDoes the context answer the question correctly? {1}"
)


@register_method("context-eval")
class ContextEval(Method):
    """Ask the model if the passage is right. If so, trust it; if not, trust memory (Huang et al., 2025)."""

    max_tokens: PositiveInt = 8

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        prompts = [Prompt(PROMPT.format(query, format_choices(abstain))) for query in queries]
        replies = lm.generate(prompts, Decoding(self.max_tokens), stage="verdicts")
        pairs = zip(replies, lm.paths(queries), strict=True)
        return [follow_verdict(reply.text, paths, "ck", "pk", abstain) for reply, paths in pairs]
