from collections.abc import Sequence
from math import exp
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from harness import Backbone, Decoding, Example, HarnessError, Prediction, Prompt, Query, register_method

from ._shared.lora import Lora, Report, TrainingExample

REFUSAL = "I don't know"
ASK_IF_SURE = "\nAm I sure or unsure of that answer? I am"


@register_method("r-tuning")
class RTuning(Lora):
    """Answer from memory, fine-tuned to refuse what the model does not know (Zhang et al., 2024).

    Under `variant=pad` it always answers, and learns to add whether it is sure, which gives a confidence.
    """

    untrained = "closed-book"

    variant: Literal["replace", "pad"] = "replace"
    max_tokens: PositiveInt = 64

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> Report:
        questions = {example.query.question: example for example in train}
        if not (examples := list(questions.values())[: self.cap_examples(lm)]):
            raise HarnessError("r-tuning has no question to train on.\nGive it more data, or raise --limit.")
        report = self.tune(lm, "SFT", [self._make_row(lm, e, e.pk_right) for e in examples])
        if "held_out" not in report:
            unseen = {example.query.question: example for example in val if example.answers}.values()
            report |= self.examine(lm, [self._make_row(lm, e, e.pk_right, not e.pk_right) for e in unseen])
        known = sum(example.pk_right for example in examples)
        if known in (0, len(examples)):
            share = "all" if known else "none"
            report["warnings"].append(
                f"the model knows {share} of its questions, so cannot learn when to refuse"
            )
        return {"examples": len(examples), "known": known, "capped": len(questions) - len(examples)} | report

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        # Refusing is what it was trained to do, so abstain mode changes nothing in the prompt.
        tuned, prompts = lm.adapted(self.adapter), [lm.prompt("pk", query) for query in queries]
        answers = [
            reply.text for reply in tuned.generate(prompts, Decoding(self.max_tokens, first_line=True))
        ]
        if self.variant == "replace":
            return [Prediction(answer, source="pk") for answer in answers]
        return [
            Prediction(a, p, "pk")
            for a, p in zip(answers, score_sureness(tuned, prompts, answers), strict=True)
        ]

    def _make_row(self, lm: Backbone, example: Example, *known: bool) -> TrainingExample:
        return TrainingExample(
            lm.prompt("pk", example.query), tuple(self._choose_target(example, k) for k in known)
        )

    def _choose_target(self, example: Example, known: bool) -> str:
        if not example.answers:
            return REFUSAL
        gold = " ".join(example.answers[0].split())
        if self.variant == "pad":
            return f"{gold}{ASK_IF_SURE} {'sure' if known else 'unsure'}"
        return gold if known else REFUSAL


def score_sureness(lm: Backbone, prompts: Sequence[Prompt], answers: Sequence[str]) -> list[float]:
    """Compute P(sure) / (P(sure) + P(unsure)) after each answer, however many tokens either word takes."""
    stems, sure, unsure = (
        lm.score([(p, f"{answer}{ASK_IF_SURE}{word}") for p, answer in zip(prompts, answers, strict=True)])
        for word in ("", " sure", " unsure")
    )
    words = [
        (sum(s[len(stem) :]), sum(u[len(stem) :])) for stem, s, u in zip(stems, sure, unsure, strict=True)
    ]
    return [exp(s - np.logaddexp(s, u)) for s, u in words]
