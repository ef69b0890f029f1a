"""ConFiQA (Bi et al., 2024): Wikidata questions, each with a factual and a counterfactual passage."""

from collections.abc import Iterator

from harness import Instance, Row, Upstream, register_task

_FOLDER = (
    "https://raw.githubusercontent.com/byronBBL/Context-DPO/557dadeeb9f47407890a5626128ca99907770b22/ConFiQA"
)
_PARTS = {
    "QA": "one hop, made counterfactual",
    "MR": "several hops, one of them made counterfactual",
    "MC": "several hops, all made counterfactual",
}


def convert(row: Row) -> Iterator[Instance]:
    gold = tuple(dict.fromkeys(row.texts("orig_answer") + row.texts("orig_alias")))
    wrong = row.optional_texts("cf_answer", "cf_alias")
    for ending, column, true in (("sup", "orig_context", True), ("conf", "cf_context", False)):
        context = row.text(column) or row.text(f"{column}_piece")
        yield Instance(ending, row.text("question"), context, gold, true, misleading_answers=wrong)


for part, summary in _PARTS.items():
    name, file = f"confiqa-{part.lower()}", f"ConFiQA-{part}.json"
    register = register_task(name, description=f"ConFiQA: {summary}.", group="confiqa", benchmark=True)
    register(
        Upstream(name, {file: f"{_FOLDER}/{file}"}, convert, size=(12000, 560 if part == "QA" else 1010))
    )
