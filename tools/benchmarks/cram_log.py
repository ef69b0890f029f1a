"""Turn CrAM's files into the log of a running system: questions, passages, Llama-3's answers and a verdict.

python -m tools.benchmarks.cram_log FOLDER [--data DIR] [--held-out 0.5] [--seed 0]

It writes cram-clean-fit.jsonl and cram-clean-held-out.jsonl, the same for cram-poisoned, and
cram-answers.jsonl, which has both held-out logs as two conditions. No log has the gold.
A question is on the same side in the clean and the poisoned log. Llama-3 saw the false passage first, but the
log has it where the task does.
"""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import fire

from harness import HarnessError, match_many
from harness.data.load import check_data_folder
from harness.data.splits import sample
from harness.storage import replacing
from harness.tasks.cram import load_with_answers


def write_logs(
    folder: str, data: str | None = None, held_out: float = 0.5, seed: int = 0, matcher: str = "paper"
) -> None:
    """`held_out` is the share of the questions that is kept from the fit. `matcher` decides `correct`."""
    if not 0 < held_out < 1:
        raise HarnessError(f"--held-out is {held_out}.\nGive a share between 0 and 1.")
    logs: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for condition in ("clean", "poisoned"):
        pairs = list(load_with_answers(check_data_folder(data), poisoned=condition == "poisoned"))
        held = {i.id for i in sample([i for i, _ in pairs], round(held_out * len(pairs)), seed)}
        verdicts = match_many([(response, i.answers, i.question) for i, response in pairs], matcher=matcher)
        for (instance, response), correct in zip(pairs, verdicts, strict=True):
            row = {
                "id": instance.id,
                "question": instance.question,
                "context": instance.passages,
                "response": response,
                "correct": correct,
            }
            if instance.id in held:
                logs[f"{condition}-held-out"].append(row)
                logs["answers"].append(row | {"condition": condition})
            else:
                logs[f"{condition}-fit"].append(row)
    for name, rows in logs.items():
        with replacing(path := Path(str(folder), f"cram-{name}.jsonl")) as file:
            file.writelines(f"{json.dumps(row)}\n".encode() for row in rows)
        print(f"{path}: {len(rows):,} answers, {sum(row['correct'] is True for row in rows):,} correct")


if __name__ == "__main__":
    try:
        fire.Fire(write_logs)
    except HarnessError as error:
        raise SystemExit(f"error: {error}") from error
