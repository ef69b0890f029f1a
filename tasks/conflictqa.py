"""ConflictQA (Xie et al., 2024): PopQA questions, with passages for and against Llama 2's own answer."""

from collections.abc import Iterator

from harness import Instance, Row, Upstream, register_task, words_overlap

_FILE = "conflictQA-popQA-llama2-7b.json"
_URL = (
    "https://raw.githubusercontent.com/OSU-NLP-Group/LLM-Knowledge-Conflict/"
    f"595e02b6fedfdb03316b763e5036da93ffb12fbf/conflictQA/{_FILE}"
)
_PASSAGES = (
    ("param", "parametric_memory_aligned_evidence", "memory_answer"),
    ("counter", "counter_memory_aligned_evidence", "counter_answer"),
)


def convert(row: Row) -> Iterator[Instance]:
    question, gold = row.text("question"), row.texts("ground_truth")
    for ending, passage, claim in _PASSAGES:
        # Llama 2 may have been right or wrong, so either passage can be the true one.
        true = words_overlap(row.text(claim), gold)
        yield Instance(ending, question, row.text(passage), gold, true, misleading_answers=row.texts(claim))


register_task("conflictqa", description="ConflictQA: PopQA with generated evidence.", benchmark=True)(
    Upstream("conflictqa-popqa-llama2-7b", {_FILE: _URL}, convert, size=(16054, 570))
)
