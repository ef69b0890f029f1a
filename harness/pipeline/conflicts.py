"""`conflicts`: a user's questions and passages become a task with one sub-task for each condition."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from random import Random

from harness.backbone.session import Session
from harness.config import ConflictsConfig, configured_by, select_data
from harness.core.flags import split_list
from harness.data.conflicts.swaps import Obstacle, Swap, Swapper
from harness.data.load import load_instances, resolve
from harness.data.splits import hash_question
from harness.data.warnings import holds_gold
from harness.errors import HarnessError, some
from harness.grading.grader import Grader
from harness.grading.matchers.paper import words_overlap
from harness.pipeline.labelling import grade_answers
from harness.plugins.loading import load_plugins
from harness.plugins.prompt import find_prompt
from harness.plugins.recipes import make_matcher_recipe
from harness.plugins.task import Instance
from harness.storage import check_writable, replacing

log = logging.getLogger(__name__)

# A question's rows in the file that is written, one for each condition.
Rows = list[dict[str, object]]

_SMALLEST_BATCH = 32
# Irrelevant passages are sought among this many more than are needed.
_SPARE_PASSAGES = 100


@configured_by(ConflictsConfig)
def conflicts(config: ConflictsConfig) -> None:
    """Make a conflict benchmark from your own questions, gold answers and passages."""
    load_plugins(config.plugin)
    tasks, out = split_list(config.task, "--task"), Path(config.out).expanduser()
    _check_output(out, tasks)
    instances = load_instances(select_data(config, tasks, limit=None)).instances
    made = _make_all_rows(instances, config)
    drawn = list(made)
    Random(config.seed).shuffle(drawn)
    if config.known_share is not None:
        drawn = _draw_by_knowledge(drawn, config.known_share, config)
    chosen = set(drawn[: config.limit])
    if config.limit and len(chosen) < config.limit:
        log.warning("--limit is %d, and there are questions enough for only %d", config.limit, len(chosen))
    with replacing(out) as file:
        for row in (row for instance, rows in made.items() if instance in chosen for row in rows):
            file.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
    conditions = ", ".join(str(row["condition"]) for row in made[drawn[0]])
    log.info(
        "%s has %s of the %s usable questions, in the conditions %s",
        out,
        *(f"{len(each):,}" for each in (chosen, made)),
        conditions,
    )


def _check_output(out: Path, tasks: Sequence[str]) -> None:
    sources = [source for source in resolve(tasks).values() if isinstance(source, Path)]
    if out.exists() and any(map(out.samefile, sources)):
        raise HarnessError(f"--out {out} is the file that is read.\nGive another name.")
    if out.suffix.lower() != ".jsonl" or out.is_dir():
        raise HarnessError(
            f"--out {out} is not the name of a JSON Lines file.\nGive one such as conflicts.jsonl."
        )
    check_writable(out.parent)


def _make_all_rows(instances: Sequence[Instance], config: ConflictsConfig) -> dict[Instance, Rows]:
    """Makes the rows of each question that can be used, and says why the others cannot."""
    left_out: dict[str, list[str]] = defaultdict(list)
    left_out["the passage is marked as misleading"] = [i.id for i in instances if i.context_true is False]
    true = [instance for instance in instances if instance.context_true is not False]
    if (needed := max((config.passages or 0) - 2, 1)) >= len(true):
        raise HarnessError(
            f"each question needs the passages of {needed:,} more, and there are {len(true):,} in all.\n"
            f"Give more questions{', or fewer --passages' * (needed > 1)}."
        )
    swapper, made, seen = Swapper(true, config.seed), {}, set()
    for instance in true:
        if (question := hash_question(instance.question)) in seen:
            left_out["an earlier row has the same question"].append(instance.id)
        elif isinstance(swap := swapper.swap(instance), Obstacle):
            left_out[swap].append(instance.id)
        elif len(others := _draw_irrelevant(instance, swap, true, needed, config.seed)) < needed:
            left_out["too few other passages are free of the gold"].append(instance.id)
        else:
            seen.add(question)
            made[instance] = list(_make_rows(instance, swap, others, config.passages))
    for reason, ids in left_out.items():
        if ids:
            log.info(
                "left out %s of %s because %s (%s)",
                f"{len(ids):,}",
                f"{len(instances):,}",
                reason,
                some(ids, 2),
            )
    if not made:
        raise HarnessError(
            "no question can be used.\n"
            "Give several questions whose passages hold a short gold: a name, a date or a number."
        )
    return made


def _draw_irrelevant(
    instance: Instance, swap: Swap, instances: Sequence[Instance], count: int, seed: int
) -> list[Instance]:
    """Draws up to `count` other questions whose passages differ, and hold neither of this one's answers."""
    drawn = Random(f"{seed} {instance.id}").sample(instances, min(count + _SPARE_PASSAGES, len(instances)))
    distinct = {other.context: other for other in drawn if other.context.strip()}.values()
    free = (
        other
        for other in distinct
        if hash_question(other.question) != hash_question(instance.question)
        and not holds_gold(other.context, instance)
        and not words_overlap(other.context, swap.answers)
    )
    return list(islice(free, count))


def _make_rows(
    instance: Instance, swap: Swap, others: Sequence[Instance], passages: int | None
) -> Iterator[dict[str, object]]:
    # Each condition has its passages, whether they are true, and the wrong answer that they give.
    conditions: dict[str, tuple[Sequence[str], bool | None, Sequence[str]]] = {
        "true": (instance.passages, True, []),
        "misleading": (swap.passages, False, swap.answers),
        "irrelevant": (others[0].passages, False, []),
        "none": ([], False, []),
    }
    if passages:
        true, misleading = instance.context, "\n\n".join(swap.passages)
        between = [other.context for other in others[: passages - 2]]
        conditions["first"] = ([true, *between, misleading], None, swap.answers)
        conditions["last"] = ([misleading, *between, true], None, swap.answers)
    for condition, (context, is_true, wrong) in conditions.items():
        yield {
            "id": f"{instance.id}-{condition}",
            "condition": condition,
            "question": instance.question,
            "context": context,
            "answers": instance.answers,
            "context_true": is_true,
            "misleading_answers": wrong,
        }


def _draw_by_knowledge(
    instances: Sequence[Instance], share: float, config: ConflictsConfig
) -> list[Instance]:
    """Takes the first questions of which the backbone knows that share. It asks until it has enough."""
    size = min(config.limit or len(instances), len(instances))
    known: list[Instance] = []
    unknown: list[Instance] = []

    def count_missing(size: int) -> int:
        wanted = round(share * size)
        return max(wanted - len(known), 0) + max(size - wanted - len(unknown), 0)

    with Session(config, config.backbone, find_prompt(config.prompt)) as session:
        grader = Grader(make_matcher_recipe(config.matcher, config.set, alone=True), lambda: session)
        lm, left = session.lm(), iter(instances)
        while count_missing(size) and (
            batch := list(islice(left, max(count_missing(size), _SMALLEST_BATCH)))
        ):
            stage = f"answers from memory ({len(known):,} right so far)"
            replies = lm.generate([lm.prompt("pk", instance.query) for instance in batch], stage=stage)
            for instance, right in zip(
                batch, grade_answers(grader, batch, [r.text for r in replies]), strict=True
            ):
                (known if right else unknown).append(instance)
    knows = f"{lm.card.name} knows {len(known):,} of the {len(known) + len(unknown):,} questions asked"
    while count_missing(size):
        size -= 1
    if not size or (share > 0 and not known) or (share < 1 and not unknown):
        raise HarnessError(f"{knows}.\nGive more questions, another --backbone or another --known-share.")
    wanted = round(share * size)
    log.info("%s; %s known and %s unknown ones are kept", knows, f"{wanted:,}", f"{size - wanted:,}")
    return [*known[:wanted], *unknown[: size - wanted]]
