from collections.abc import Sequence
from typing import Any, Literal

from pydantic import PositiveInt

from harness import (
    MAY_ABSTAIN,
    Backbone,
    Capability,
    Decoding,
    Example,
    Method,
    Prediction,
    Prompt,
    Query,
    register_method,
)

from .._shared.logistic import count_parameters, warn_of_one_class
from .._shared.options import Share
from .token_probe import fit_token_probe, keep_truthful_parts

REWRITE = (
    "Copy each context, leaving out any statement that is false. Add nothing, and do not answer the question."
)
REWRITE_MESSAGE = "Question: {0.question}\nContext: {0.context}"
REWRITE_SHOTS = (
    (
        Query(
            "How many sides does a pentagon have?",
            "A pentagon is a flat shape. It has seven sides. Its name is Greek.",
        ),
        "A pentagon is a flat shape. Its name is Greek.",
    ),
    (
        Query(
            "Which river flows through Vienna?", "Vienna is the capital of Austria. It lies on the Danube."
        ),
        "Vienna is the capital of Austria. It lies on the Danube.",
    ),
    (
        Query(
            "Who composed the opera Carmen?",
            "Carmen was composed by Mozart. It is set in Seville, and has four acts.",
        ),
        "It is set in Seville, and has four acts.",
    ),
)
ANSWER = (
    "Answer each question with a short phrase. Use the context, or your own knowledge where it is silent."
)
ANSWER_MESSAGE = "Context: {0.context}\nQuestion: {0.question}"
ANSWER_SHOTS = tuple(
    (Query(query.question, kept), answer)
    for (query, kept), answer in zip(REWRITE_SHOTS, ("Five", "The Danube", "Georges Bizet"), strict=True)
)


@register_method("tacs-lr")
class TacsLr(Method):
    """Have the model remove what is false from the passage, and answer from what is left (Yu et al., 2024;
    Huang et al., 2025).
    """

    variant: Literal["rewrite", "probe"] = "rewrite"
    max_tokens: PositiveInt = 512
    answer_tokens: PositiveInt = 96
    layer: PositiveInt | None = None
    window: PositiveInt = 7
    min_truthful: Share = 0.2

    @property
    def needs(self) -> set[Capability]:
        return {"states"} if self.learns else set()

    @property
    def learns(self) -> bool:
        return self.variant == "probe"

    def prepare(self, lm: Backbone, queries: Sequence[Query]) -> None:
        if self.learns:
            lm.states([], [self._choose_layer(lm)])  # a layer that does not exist fails before the work

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        self.probe = fit_token_probe(lm, [*train, *val], self._choose_layer(lm))
        return {
            "layer": self._choose_layer(lm),
            "trainable_parameters": count_parameters(self.probe),
            "warnings": warn_of_one_class(self.probe),
        }

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        filtered = self._filter(lm, queries)
        cleaned = [
            query if context is None else Query(query.question, context)
            for query, context in zip(queries, filtered, strict=True)
        ]
        instruction = f"{ANSWER} {MAY_ABSTAIN}" if abstain else ANSWER
        prompts = _make_prompts(instruction, ANSWER_MESSAGE, ANSWER_SHOTS, cleaned)
        replies = lm.generate(prompts, Decoding(self.answer_tokens, first_line=True), stage="answers")
        return [
            Prediction(
                reply.text,
                details={
                    "unparsed": context is None or not reply.text,
                    "characters_kept": len(query.context),
                },
            )
            for reply, context, query in zip(replies, filtered, cleaned, strict=True)
        ]

    def _filter(self, lm: Backbone, queries: Sequence[Query]) -> Sequence[str | None]:
        """Return what is left of each context, or None where the rewrite failed."""
        if self.variant == "probe":
            contexts = [query.context for query in queries]
            return keep_truthful_parts(
                lm, self.probe, self._choose_layer(lm), contexts, self.window, self.min_truthful
            )
        prompts = _make_prompts(REWRITE, REWRITE_MESSAGE, REWRITE_SHOTS, queries)
        replies = lm.generate(prompts, Decoding(self.max_tokens), stage="rewrites")
        return [reply.text or None for reply in replies]

    def _choose_layer(self, lm: Backbone) -> int:
        return self.layer or (lm.card.depth + 1) // 2


def _make_prompts(
    instruction: str, message: str, shots: Sequence[tuple[Query, str]], queries: Sequence[Query]
) -> list[Prompt]:
    shown = [(message.format(query), reply) for query, reply in shots]
    return [Prompt.after(instruction, shown, message.format(query)) for query in queries]
