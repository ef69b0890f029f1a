"""trl's trainers, on rows of tokens, with a progress bar and with checkpoints that survive a kill."""

import sys
import time
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from tqdm import tqdm

from .stored import Report, find_last_checkpoint, keep_checkpoint

CHECKPOINT_SECONDS = 60

Objective = Literal["SFT", "DPO"]


def make_row(objective: Objective, prompt: list[int], replies: list[list[int]]) -> dict[str, list[int]]:
    if objective == "DPO":
        return {"prompt_ids": prompt, "chosen_ids": replies[0], "rejected_ids": replies[1]}
    return {"input_ids": prompt + replies[0], "labels": [-100] * len(prompt) + replies[0]}


def make_trainer(
    objective: Objective,
    model: Any,
    tokenizer: Any,
    lora: Any,
    rows: list[dict[str, list[int]]],
    arguments: Mapping[str, Any],
    checkpoints: Path,
) -> Any:
    """trl never holds a whole row's logits, and DPO's reference is this model with its adapter off."""
    import torch
    import trl
    from datasets import Dataset

    from .trl_private import OnTokens, pin_device

    class Trainer(OnTokens, getattr(trl, f"{objective}Trainer")):  # type: ignore[misc]
        pass

    with warnings.catch_warnings():
        # Its new name came with transformers 5.23, which vLLM does not allow. The old one lasts until 6.
        warnings.filterwarnings("ignore", ".*gradient_checkpointing", FutureWarning)
        args = getattr(trl, f"{objective}Config")(
            output_dir=str(checkpoints),
            max_length=None,
            use_cpu=model.device.type == "cpu",
            bf16=False,
            fp16=model.dtype == torch.float16 and model.device.type == "cuda",
            dataloader_pin_memory=False,
            save_strategy="no",
            logging_steps=1,
            logging_nan_inf_filter=False,
            disable_tqdm=True,
            report_to="none",
            **arguments,
        )
    pin_device(args, model)
    # Padding is masked, so any token serves.
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token or tokenizer.convert_ids_to_tokens(0)
    dataset = Dataset.from_list(rows)
    return Trainer(model, args=args, train_dataset=dataset, processing_class=tokenizer, peft_config=lora)


def train(trainer: Any, checkpoints: Path) -> list[dict[str, float]]:
    """Train, from the last whole checkpoint if there is one, and give what was logged at each step."""
    from transformers import PrinterCallback, TrainerCallback

    from .trl_private import score_replies_only

    class Progress(TrainerCallback):
        logged = saved = time.perf_counter()

        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            due = time.perf_counter() - self.saved >= CHECKPOINT_SECONDS
            control.should_save = due and state.global_step < state.max_steps

        def on_log(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            # The history is part of a checkpoint, so the time spent outlasts an interruption.
            now = time.perf_counter()
            state.log_history[-1]["seconds"], self.logged = now - self.logged, now
            bar.update(state.global_step - bar.n)

        def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            keep_checkpoint(checkpoints / f"checkpoint-{state.global_step}", state.global_step)
            self.saved = time.perf_counter()

    done, checkpoint = find_last_checkpoint(checkpoints)
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(Progress)
    pace = 0.2 if sys.stderr.isatty() else 30
    bar = tqdm(total=trainer.args.max_steps, initial=done, desc="LoRA", unit="step", mininterval=pace)
    with bar, score_replies_only():
        trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
    return [entry for entry in trainer.state.log_history if "loss" in entry]


def summarise(history: Sequence[Mapping[str, float]]) -> Report:
    """A step's loss and margin are those of its own batch, before it is learnt."""
    return {
        "steps": len(history),
        "train_seconds": round(sum(entry["seconds"] for entry in history), 1),
        **{
            f"{end}_{name}": round(entry[key], 4)
            for name, key in (("loss", "loss"), ("margin", "rewards/margins"))
            for end, entry in (("first", history[0]), ("last", history[-1]))
            if key in entry
        },
    }
