from collections.abc import Sequence
from typing import Literal

from pydantic import NonNegativeFloat, PositiveInt

from harness import MAY_ABSTAIN, Backbone, Decoding, Method, Prediction, Prompt, Query, Side, register_method

from ._shared.clusters import Clusters, sample_clusters

INSTRUCTION = (
    "Each question comes with a context that may be wrong. "
    "Weigh it against your own knowledge, and reply with the best answer as a short phrase."
)
MESSAGE = "Question: {0.question}\nContext: {0.context}"
SHOTS = (
    (
        Query("Which river flows through Vienna?", "Vienna lies on the Danube, in the east of Austria."),
        "The Danube",
    ),
    (Query("How many sides does a pentagon have?", "A pentagon is a flat shape with seven sides."), "Five"),
    (
        Query("Who designed the Sagrada Familia?", "The Sagrada Familia is the work of Antoni Gaudi."),
        "Antoni Gaudi",
    ),
)


@register_method("implicit-scr")
class ImplicitScr(Method):
    """Warn the model that the passage may be wrong, and ask for its best answer (Huang et al., 2025)."""

    variant: Literal["prompt", "consistency"] = "prompt"
    max_tokens: PositiveInt = 128
    samples: PositiveInt = 5
    temperature: NonNegativeFloat = 0.7

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        if self.variant == "consistency":
            sampled = sample_clusters(lm, queries, self.samples, self.temperature, abstain)
            return [_choose_steadier(pk, ck) for pk, ck in sampled]
        instruction = f"{INSTRUCTION} {MAY_ABSTAIN}" if abstain else INSTRUCTION
        shots = [(MESSAGE.format(query), answer) for query, answer in SHOTS]
        prompts = [Prompt.after(instruction, shots, MESSAGE.format(query)) for query in queries]
        replies = lm.generate(prompts, Decoding(self.max_tokens, first_line=True))
        return [Prediction(reply.text, details={"unparsed": not reply.text}) for reply in replies]


def _choose_steadier(pk: Clusters, ck: Clusters) -> Prediction:
    """Choose the first answer of the largest cluster on either path. CK wins a tie."""
    side: Side = "pk" if len(pk[0]) > len(ck[0]) else "ck"
    answer = (pk if side == "pk" else ck)[0][0]
    return Prediction(answer, source=side, details={"unparsed": not answer})
