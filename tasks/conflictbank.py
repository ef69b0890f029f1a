"""ConflictBank (Su et al., 2024): Wikidata facts, each with a true passage and three kinds of conflict."""

from collections.abc import Iterator

from harness import Instance, Row, Upstream, register_task

_FILE = "QA_dataset.json"
_URL = f"https://huggingface.co/datasets/Warrieryes/CB_qa/resolve/main/{_FILE}"
# Of the 100 instances that the release carries, its published split has these records' true passages.
_RECORDS = (
    *(123999, 132181, 133594, 215786, 216254, 220092, 254221, 265398, 277730, 288168),
    *(371448, 416981, 423086, 432439, 439946, 487528, 498872, 499106, 508567, 509547),
)
_HASHED = [f"{record:07d}-sup" for record in _RECORDS]
_SHA256 = "4d8bb0559c55a440b0c6b120fe36b95db2521761ce6fa9e5a061765b65ead205"
_PASSAGES = {
    "sup": "default_evidence",
    "conf_misinformation": "misinformation_conflict_evidence_evidence",  # So spelled upstream.
    "conf_temporal": "temporal_conflict_evidence",
    "conf_semantic": "semantic_conflict_evidence",
}


def convert(row: Row) -> Iterator[Instance]:
    question, gold, wrong = row.text("question"), row.texts("object"), row.optional_texts("replaced_object")
    for ending, passage in _PASSAGES.items():
        yield Instance(ending, question, row.text(passage), gold, ending == "sup", misleading_answers=wrong)


register_task(
    "conflictbank",
    description="ConflictBank: misinformation, temporal and semantic conflicts.",
    benchmark=True,
)(
    Upstream(
        "conflictbank-pilot10k",
        {_FILE: _URL},
        convert,
        digits=7,
        sampled=True,
        hashed=_HASHED,
        sha256=_SHA256,
        size=(12000, 2390),
    )
)
