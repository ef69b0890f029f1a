"""RAGTruth (Niu et al., 2024), as FaithJudge publishes it: responses whose invented parts people marked.

The built-in gates learned from the sources with an odd number. So `ragtruth` holds only the even ones, and
`ragtruth-train` the odd ones.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from harness import Instance, Pinned, Row, register_task

PARTS = ("qa", "summary", "data2txt")
FILES = Pinned(
    "https://raw.githubusercontent.com/vectara/FaithJudge/ca35eb45d0d32cffd5ddc2d6513c4e8342cb9f5d/eval_data",
    {
        "ragtruth_qa.jsonl": "72db1847b6f5102102d55ed8094c14abcfeeebeca37bbee8ed72d1e0041c6b62",
        "ragtruth_summary.jsonl": "18b34dfba2df8218dc2fe3f04296d9be136203f3f18a5bed23272f4d3ccd44ac",
        "ragtruth_data2txt.jsonl": "85a791ea9b9eb85294fb68c148dc35488fdbde8a47adaa7ddd53afa41f44d75b",
    },
)


@register_task("ragtruth-qa", group="ragtruth")
def ragtruth_qa(data: Path | None) -> Iterator[Instance]:
    """RAGTruth, held-out half: six models' answers from three passages, labelled by people."""
    return (instance for instance, _ in load_with_spans("qa", data, train=False))


@register_task("ragtruth-summary", group="ragtruth")
def ragtruth_summary(data: Path | None) -> Iterator[Instance]:
    """RAGTruth, held-out half: their summaries of news articles."""
    return (instance for instance, _ in load_with_spans("summary", data, train=False))


@register_task("ragtruth-data2txt", group="ragtruth")
def ragtruth_data2txt(data: Path | None) -> Iterator[Instance]:
    """RAGTruth, held-out half: their descriptions of businesses, from JSON records."""
    return (instance for instance, _ in load_with_spans("data2txt", data, train=False))


@register_task("ragtruth-train")
def ragtruth_train(data: Path | None) -> Iterator[Instance]:
    """RAGTruth's other half, for --train-on. Test no gate on it: grounded and verify learned from it."""
    return (instance for part in PARTS for instance, _ in load_with_spans(part, data, train=True))


def load_with_spans(
    part: str, data: Path | None, *, train: bool
) -> Iterator[tuple[Instance, list[tuple[int, int]]]]:
    """Yields each response of one half, with the start and end of each span that was marked as wrong."""
    for row in FILES.rows(f"ragtruth_{part}.jsonl", data):
        if (source := int(row.text("source_id"))) % 2 == train:
            question, passages = _read_source(part, row)
            for each in row.values["responses"]:
                id, response = f"ragtruth-{source}-{each['model']}", each["response"]
                spans = [(int(label["start"]), int(label["end"])) for label in each["labels"]]
                yield Instance(id, question, passages, (), response=response, correct=not spans), spans


def _read_source(part: str, row: Row) -> tuple[str, list[str]]:
    """Reads the question and the passages. Splits go by question, so each source needs one of its own."""
    source, number = row.values["source"], row.text("source_id")
    if part == "summary":
        return f"Summarise article #{number}.", [source]
    if part == "data2txt":
        return f"Describe the business of record #{number}.", [json.dumps(source, ensure_ascii=False)]
    passages = re.split(r"^passage \d+:", source["passages"], flags=re.MULTILINE)
    return source["question"], [passage.strip() for passage in passages]
