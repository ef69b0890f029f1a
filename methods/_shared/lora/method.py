"""Trains a LoRA adapter with trl: once for each model, data and settings, and resumed if interrupted."""

import math
import shutil
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from harness import Backbone, Capability, HarnessError, Method, Prompt

from ..options import Seed, Share
from .model import (
    check_trainable,
    encode_reply,
    extract_adapter,
    find_attention_projections,
    find_end_of_turn,
    free_memory_after,
)
from .sharing import share_beginnings
from .stored import FORMAT, Adapter, Report, is_of_first_release, read_adapter, write_adapter
from .training import Objective, make_row, make_trainer, summarise, train

# A batch of more tokens than this is taken a row at a time.
PASS_TOKENS = 1024
# A pass with more hidden states than this, over all tokens and layers, recomputes its activations rather than
# keep them. That is 256 tokens of an 8B model.
KEPT_STATES = 2**25

# These name an adapter's folder, with the model and the rows. One more would orphan every stored adapter,
# unless it were left out at its default.
_SETTINGS = (
    "lora_rank",
    "lora_alpha",
    "learning_rate",
    "epochs",
    "batch_size",
    "warmup_steps",
    "warmup_share",
    "clip",
    "seed",
    "max_steps",
)


@dataclass(frozen=True)
class TrainingExample:
    """A prompt and the reply to learn; for DPO, the chosen reply and then the rejected one."""

    prompt: Prompt
    replies: tuple[str, ...]


class Lora(Method):
    """A method that fits `self.adapter`. `clip` bounds the gradient's norm, and 0 turns that off.

    Rank 16 on every attention projection matches the SABER paper's 14M parameters on an 8B model; Huang
    et al. used rank 8 on the query and value projections. No source gives R-Tuning's rate for LoRA, so 2e-4
    is our choice.
    """

    lora_rank: PositiveInt = 16
    lora_alpha: PositiveFloat = 32.0
    learning_rate: PositiveFloat = 2e-4
    epochs: PositiveInt = 1
    batch_size: PositiveInt = 4
    warmup_steps: NonNegativeInt = 0
    warmup_share: Share = 0.1
    clip: NonNegativeFloat = 1.0
    seed: Seed = 42
    max_examples: PositiveInt | None = None
    max_steps: PositiveInt | None = None

    @property
    def needs(self) -> Collection[Capability]:
        return {"training", "scores"}

    def cap_examples(self, lm: Backbone) -> int | None:
        """Give `max_examples`, or the part of it that a dry run's sample stands for."""
        return self.max_examples and math.ceil(self.max_examples / (lm.card.dry_run_scale or 1))

    def tune(
        self, lm: Backbone, objective: Objective, examples: Sequence[TrainingExample], **config: Any
    ) -> Report:
        """Set `self.adapter`, and report on the training that made it. `config` goes to trl's own."""
        rows = [(lm.encode(example.prompt), example.replies) for example in examples]
        if scale := lm.card.dry_run_scale:
            self.adapter: Adapter = {}
            return {"tokens_trained": self._estimate_tokens(rows, scale), "warnings": []}
        settings = {name: getattr(self, name) for name in _SETTINGS}
        with lm.workspace("lora", FORMAT, objective, settings, config, rows) as folder:
            file, checkpoints = folder / "adapter.safetensors", folder / "checkpoints"
            if not (trained := read_adapter(file)):
                with free_memory_after(lm):
                    trained = self._train(lm, objective, rows, config, checkpoints)
                write_adapter(file, *trained)
            shutil.rmtree(checkpoints, ignore_errors=True)
            self.adapter, report = trained
            if is_of_first_release(file):
                # Examining it would take calls that its cache lacks, and so the model's weights.
                report["held_out"] = None
        warnings = []
        if report["too_long"]:
            warnings.append(
                f"left out {report['too_long']} training rows that are too long for {lm.card.name}"
            )
        # Adam moves a weight by about the rate at each step.
        if report["steps"] * self.learning_rate < 1e-3:
            warnings.append(
                f"so few steps teach almost nothing at learning_rate={self.learning_rate:g}: raise it"
            )
        return report | {"warnings": warnings}

    def examine(self, lm: Backbone, pairs: Sequence[TrainingExample]) -> Report:
        """Report how the adapter changed the model's preferences in pairs that it was not trained on."""
        if not pairs:
            return {}
        texts = [(pair.prompt, reply) for pair in pairs for reply in pair.replies]
        scored = (model.score(texts, stage="held-out pairs") for model in (lm, lm.adapted(self.adapter)))
        before, after = (np.reshape(list(map(sum, scores)), (-1, 2)) @ [1, -1] for scores in scored)
        counts = {"before": before > 0, "after": after > 0, "moved": after > before}
        return {"held_out": {"pairs": len(pairs)} | {name: int(each.sum()) for name, each in counts.items()}}

    def _estimate_tokens(self, rows: Sequence[tuple[list[int], Sequence[str]]], scale: float) -> int:
        """Estimate the tokens of training on `scale` times these rows.

        Where memory allows, a batch reads once what all its prompts begin with. So half of that is counted.
        """
        columns = zip(*(prompt for prompt, _ in rows), strict=False)
        shared = len(list(takewhile(lambda tokens: len(set(tokens)) == 1, columns)))
        sizes = (sum(len(prompt) - shared / 2 + len(r) / 4 for r in replies) for prompt, replies in rows)
        seen = min(self.epochs * len(rows) * scale, (self.max_steps or math.inf) * self.batch_size)
        return round(seen * fmean(sizes))

    def _train(
        self,
        lm: Backbone,
        objective: Objective,
        rows: Sequence[tuple[list[int], Sequence[str]]],
        config: Mapping[str, Any],
        checkpoints: Path,
    ) -> tuple[Adapter, Report]:
        """The model is known only to this call, so that it can be freed afterwards."""
        from peft import LoraConfig

        model, tokenizer = lm.trainable()
        check_trainable(lm, model)
        end = find_end_of_turn(lm, model, tokenizer)
        tokens = [(prompt, [[*encode_reply(tokenizer, r), end] for r in replies]) for prompt, replies in rows]
        kept = [row for row in tokens if _count_tokens(*row) <= (lm.card.window or math.inf)]
        if not kept:
            raise HarnessError(
                f"every training row is too long for {lm.card.name}.\nChoose a backbone with a longer window."
            )
        steps = min(self.epochs * math.ceil(len(kept) / self.batch_size), self.max_steps or sys.maxsize)
        widest = max(_count_tokens(prompt, replies) * len(replies) for prompt, replies in kept)
        per_pass = self.batch_size if self.batch_size * widest <= PASS_TOKENS else 1
        states = per_pass * widest * model.get_input_embeddings().weight.shape[1] * lm.card.depth
        arguments = {
            "learning_rate": self.learning_rate,
            "max_steps": steps,
            "warmup_steps": min(self.warmup_steps, int(self.warmup_share * steps)),
            "max_grad_norm": self.clip,
            "per_device_train_batch_size": per_pass,
            "gradient_accumulation_steps": self.batch_size // per_pass,
            "gradient_checkpointing": states > KEPT_STATES,
            "seed": self.seed,
            **config,
        }
        if not arguments["gradient_checkpointing"]:
            share_beginnings(model)
        targets = find_attention_projections(model)
        lora = LoraConfig(
            task_type="CAUSAL_LM",
            r=self.lora_rank,
            lora_alpha=self.lora_alpha,  # type: ignore[arg-type]
            target_modules=list(targets),
            fan_in_fan_out=any(targets.values()),
        )
        data = [make_row(objective, *row) for row in kept]
        history = train(
            make_trainer(objective, model, tokenizer, lora, data, arguments, checkpoints), checkpoints
        )
        adapter = extract_adapter(model)
        if not (math.isfinite(history[-1]["loss"]) and all(np.isfinite(a).all() for a in adapter.values())):
            shutil.rmtree(checkpoints, ignore_errors=True)
            raise HarnessError(
                f"training diverged at learning_rate={self.learning_rate:g} in {lm.card.dtype}.\n"
                "Lower it with --set, or choose another --dtype."
            )
        return adapter, summarise(history) | {
            "too_long": len(rows) - len(kept),
            "trainable_parameters": sum(array.size for array in adapter.values()),
        }


def _count_tokens(prompt: list[int], replies: list[list[int]]) -> int:
    return len(prompt) + max(map(len, replies))
