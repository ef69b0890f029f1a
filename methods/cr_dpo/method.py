from collections.abc import Sequence
from itertools import product
from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from harness import (
    Backbone,
    Decoding,
    Example,
    HarnessError,
    Paths,
    Prediction,
    Query,
    Reply,
    Side,
    register_method,
)

from .._shared.lora import Lora, Report, TrainingExample
from ..explicit_scr import ExplicitScr, decide
from .rationales import SETS, make_rationale_prompt


@register_method("cr-dpo")
class CrDpo(Lora, ExplicitScr):
    """Explicit SCR, fine-tuned to prefer its own reasoning for the side that is right (Huang et al., 2025).

    Each training instance with exactly one right path gives up to `pairs` pairs of rationales. So does each
    validation instance, up to a fifth as many, to show what was learnt.
    """

    untrained = "explicit-scr"

    learning_rate: PositiveFloat = 5e-6
    epochs: PositiveInt = 5
    batch_size: PositiveInt = 16
    warmup_steps: NonNegativeInt = 100
    clip: NonNegativeFloat = 0.3
    beta: PositiveFloat = 0.1
    nll_weight: NonNegativeFloat = 1.0
    pairs: Annotated[int, Field(ge=1, le=len(SETS))] = 2
    rationale_shots: Annotated[int, Field(ge=1, le=len(SETS[0]))] = 2
    temperature: NonNegativeFloat = 0.6
    top_k: NonNegativeInt = 10

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> Report:
        conflicts, unseen = ([e for e in part if e.pk_right != e.ck_right] for part in (train, val))
        # Every fold has its examples in the same order, so the first few are mostly the same, and cached.
        if not (examples := conflicts[: self.cap_examples(lm)]):
            raise HarnessError(
                f"cr-dpo has no pair to train on: none of {len(train):,} training instances has exactly one "
                "right path.\nGive it more data, or raise --limit."
            )
        for_pk, for_ck = (self._write_pairs(lm, examples, side) for side in ("pk", "ck"))
        pairs, written = for_pk + for_ck, len(examples) * self.pairs
        if not pairs:
            raise HarnessError(
                f"cr-dpo has no pair to train on: in each of {written:,}, a rationale did not end on the "
                "answer that it was told.\n"
                "Raise max_examples, max_tokens or --limit, or choose a larger backbone."
            )
        weights = [1.0, self.nll_weight]
        report = self.tune(
            lm, "DPO", pairs, beta=self.beta, loss_type=["sigmoid", "sft"], loss_weights=weights
        )
        if not (for_pk and for_ck):
            source = "memory" if for_pk else "the context"
            report["warnings"].append(f"every pair favours {source}, so it learns only to trust that")
        if "held_out" not in report:
            unseen = unseen[: len(examples) // 5]
            report |= self.examine(
                lm, self._write_pairs(lm, unseen, "pk") + self._write_pairs(lm, unseen, "ck")
            )
        return {
            "examples": len(examples),
            "capped": len(conflicts) - len(examples),
            "pairs": len(pairs),
            "pairs_for_pk": len(for_pk),
            "pairs_dropped": written - len(pairs),
        } | report

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        return super().predict(lm.adapted(self.adapter), queries, abstain)

    def _write_pairs(self, lm: Backbone, examples: Sequence[Example], right: Side) -> list[TrainingExample]:
        """Have the model write pairs for the examples in which this side is right. Keep the sound ones."""
        queries = [example.query for example in examples if example.pk_right == (right == "pk")]
        cases = list(product(zip(queries, lm.paths(queries), strict=True), SETS[: self.pairs]))
        sides: tuple[Side, Side] = ("pk", "ck") if right == "pk" else ("ck", "pk")
        prompts = [
            make_rationale_prompt(query, paths.pk.text, paths.ck.text, side, shown[: self.rationale_shots])
            for (query, paths), shown in cases
            for side in sides
        ]
        decoding = Decoding(self.max_tokens, temperature=self.temperature, top_k=self.top_k, seed=self.seed)
        replies = lm.generate(prompts, decoding, stage=f"rationales where {right.upper()} is right")
        return [
            TrainingExample(self.prompt(query, paths), tuple(reply.text for reply in pair))
            for ((query, paths), _), *pair in zip(cases, replies[::2], replies[1::2], strict=True)
            if lm.card.dry_run_scale  # A dry run's replies are made up, and all are taken to be sound.
            or all(_ends_on(side, paths, reply) for side, reply in zip(sides, pair, strict=True))
        ]


def _ends_on(side: Side, paths: Paths, reply: Reply) -> bool:
    # An unparsed reply falls back to a side that it never named.
    choice = decide(paths, reply)
    return choice.source == side and not choice.details.get("unparsed") and not reply.cut_off
