"""MEMERAG (Cruz Blandón et al., 2025): answers in five languages, with each sentence labelled by people.

Its licence is non-commercial (CC BY-NC 4.0), so nothing that ships with the package has learned from it.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Instance, Pinned, register_task

_LANGUAGES = {"en": "English", "de": "German", "es": "Spanish", "fr": "French", "hi": "Hindi"}
FILES = Pinned(
    "https://raw.githubusercontent.com/amazon-science/MEMERAG/aa274f6e1faf8efed80ee41c3dbe24af0103a707/"
    "data/memerag",
    {
        "en.jsonl": "0d0f98d31a83c7cab339b8ebaa04fa87bfb2c46d480f80aabb3ba06d95d36b70",
        "de.jsonl": "09211617ab22668576862c4cc6c0a7466a92e4910174a34bad38d00274f8e60b",
        "es.jsonl": "f4eebf25c86b8f29f0f5d8cbd8f9c7209bb2b7f41271d7ad4b856e071714fadb",
        "fr.jsonl": "17410dc1035ac64ba197dae889c0902b820b5c0d72210d5d1db919257419b34c",
        "hi.jsonl": "cd833264ae10e287bbc3c4d2ff8e9d955565588cf9d968957825f18a694eef06",
    },
)


def _load(language: str, data: Path | None) -> Iterator[Instance]:
    """A response is wrong if one of its sentences is labelled "Not Supported"."""
    for row in FILES.rows(f"{language}.jsonl", data):
        sentences = row.values["answer"]
        yield Instance(
            f"memerag-{language}-{row.text('query_id')}",
            row.text("query"),
            [passage["text"] for passage in row.values["context"]],
            (),
            response=" ".join(each["sentence"] for each in sentences),
            correct=all(each["factuality"] != "Not Supported" for each in sentences),
        )


for code, name in _LANGUAGES.items():
    description = f"MEMERAG: answers in {name}, labelled by people. For non-commercial use."
    register_task(f"memerag-{code}", description=description, group="memerag")(partial(_load, code))
