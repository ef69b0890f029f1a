"""A matcher that asks an entailment model about the answers that `strict` rejects."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from harness.backbone.backbone import Backbone
from harness.errors import HarnessError, some
from harness.grading.matchers.strict import match_strictly
from harness.grading.refusals import says_nothing
from harness.plugins.matcher import Case, Matcher, register_matcher


@register_matcher("nli")
class Entailment(Matcher):
    """`strict`, or else a model finds that the question with the answer entails the question with an alias.

    `model` is the hub id or the folder of a sequence classifier that has a label named "entailment". That
    label's probability must reach `threshold`. Refusals and empty answers are left to `strict` alone.
    """

    model: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    threshold: Annotated[float, Field(gt=0, le=1)] = 0.3

    def judge(self, lm: Backbone, cases: Sequence[Case]) -> list[bool]:
        right = {case for case in cases if match_strictly(*case)}
        doubtful = [case for case in cases if case not in right and not says_nothing(case.answer)]
        if asked := [(case, alias) for case in doubtful for alias in case.gold]:
            pairs = [
                (_format_statement(c.question, c.answer), _format_statement(c.question, alias))
                for c, alias in asked
            ]
            chances = zip(asked, self._score_entailment(lm, pairs), strict=True)
            right |= {case for (case, _), chance in chances if chance >= self.threshold}
        return [case in right for case in cases]

    def _score_entailment(self, lm: Backbone, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Give the chance that each first text entails the second. Models name their labels freely."""
        (labels,) = lm.classify(self.model, pairs[:1], stage="nli: labels")  # so a wrong model fails at once
        if not (label := next((name for name in labels if name.casefold().startswith("entail")), None)):
            raise HarnessError(
                f'{self.model} has no label "entailment", only {some(list(labels))}.\n'
                "Name an entailment model with --set matcher.model, or name the labels in its config.json."
            )
        return [chances[label] for chances in lm.classify(self.model, pairs, stage="nli: pairs")]


def _format_statement(question: str, answer: str) -> str:
    asked = question.strip().removesuffix("?")
    return f"Question: {asked}? Answer: {answer}" if asked else f"Answer: {answer}"
