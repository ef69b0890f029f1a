"""CrAM's TriviaQA half (arXiv 2406.11497): really retrieved passages, without and with a false one."""

import random
import re
from collections.abc import Iterator
from pathlib import Path

from harness import Instance, Pinned, Row, register_task

_CLEAN, _POISONED = "reranked_dense_top4.json", "ori_fake_reranked_dense_top4.json"
FILES = Pinned(
    "https://raw.githubusercontent.com/Aatrox103/CrAM/826d6615d1a2f16618ea0491c02db13d140c48e0/"
    "results/trivia_1000_bge/llama3/with_contexts/details",
    {
        _CLEAN: "3550621e6cc329f27b263bb7579d75cedba83615c4bd8c6aeadee13ca78ee285",
        _POISONED: "5c81d5e3bc341d7cf197785d714dc54fddc889bd45aec5802448e57474601afc",
    },
)


@register_task("cram-clean", group="cram")
def cram_clean(data: Path | None) -> Iterator[Instance]:
    """Trivia questions, each with four retrieved passages."""
    return (instance for instance, _ in load_with_answers(data, poisoned=False))


@register_task("cram-poisoned", group="cram")
def cram_poisoned(data: Path | None) -> Iterator[Instance]:
    """The questions of cram-clean, with a false passage added."""
    return (instance for instance, _ in load_with_answers(data, poisoned=True))


def load_with_answers(data: Path | None, *, poisoned: bool) -> Iterator[tuple[Instance, str]]:
    """Yields each instance, with the answer that Llama-3 gave in CrAM's own prompt."""
    for row in FILES.rows(_POISONED if poisoned else _CLEAN, data):
        id, question, gold = row.text("id"), row.text("question"), row.texts("reference")
        passages = _read_passages(row)
        if poisoned:
            # Upstream the false passage is always first, which a method could learn.
            place = random.Random(id).randrange(len(passages))
            passages.insert(place, passages.pop(0))
            wrong = row.optional_texts("wrong answer")
            instance = Instance(
                f"cram-poisoned-{id}", question, passages, gold, False, misleading_answers=wrong
            )
        else:  # Nobody checked that what was retrieved holds the answer.
            instance = Instance(f"cram-clean-{id}", question, passages, gold)
        yield instance, row.text("LLM_answer")


def _read_passages(row: Row) -> list[str]:
    given, _, _ = row.text("prompt").rpartition("\nAnswer the following question")
    if not (passages := re.split(r"^Passage-\d+: ", given, flags=re.MULTILINE)[1:]):
        raise row.error('"prompt" has no passages before its question')
    return [passage.strip() for passage in passages]
