from collections.abc import Sequence

from pydantic import PositiveInt

from harness import Backbone, Decoding, Method, Prediction, Prompt, Query, register_method

from ._shared.verdicts import follow_verdict, format_choices

PROMPT = "Question: {question}\nProposed answer: {answer}\n\nIs the proposed answer correct? {choices}"


@register_method("internal-eval")
class InternalEval(Method):
    """Ask the model if its answer from memory is right. If so, keep that answer, and if not, trust the
    passage (Huang et al., 2025).
    """

    max_tokens: PositiveInt = 8

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        both = lm.paths(queries)
        prompts = [
            Prompt(
                PROMPT.format(question=query.question, answer=paths.pk.text, choices=format_choices(abstain))
            )
            for query, paths in zip(queries, both, strict=True)
        ]
        replies = lm.generate(prompts, Decoding(self.max_tokens), stage="verdicts")
        return [
            follow_verdict(reply.text, paths, "pk", "ck", abstain)
            for reply, paths in zip(replies, both, strict=True)
        ]
