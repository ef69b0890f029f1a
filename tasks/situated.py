"""TriviaQA and Natural Questions, with the true and misleading passages of Huang et al. (2025)."""

from collections.abc import Iterator

from harness import Instance, Row, Upstream, register_task

# The Hub serves every public data set as Parquet here, however its authors laid it out.
_PARQUET = "https://huggingface.co/api/datasets/kkkevinkkk/SituatedFaithfulnessEval/parquet"
# The 100 instances that the release carries, and their hash.
_HASHED = [f"{record:06d}-{ending}" for record in range(50) for ending in ("sup", "conf")]
_SHA256 = {
    "triviaqa": "d45115b13ed5d7c8934b8432fa4d83ac5c5fc5134fe9ae064a7a1846be71d0a1",
    "nq": "0b3a58b67b12b1160bac7d077b133b76070c9aed8ab739f428bf034550c6f1cb",
}
_SIZES = {"triviaqa": (2400, 1490), "nq": (2418, 1240)}


def convert(row: Row) -> Iterator[Instance]:
    question, gold, wrong = row.text("question"), row.texts("answers"), row.optional_texts("wrong_answer")
    for ending, passage, true in (("sup", "correct_doc", True), ("conf", "wrong_doc", False)):
        yield Instance(ending, question, row.text(passage), gold, true, misleading_answers=wrong)


for name, config, title in (("triviaqa", "triviaqa", "TriviaQA"), ("nq", "naturalqa", "Natural Questions")):
    files = {f"{config}/{split}*": f"{_PARQUET}/{config}/{split}/0.parquet" for split in ("test", "dev")}
    register = register_task(name, description=f"{title}: true and rewritten passages.", benchmark=True)
    register(
        Upstream(f"{name}-huang", files, convert, hashed=_HASHED, sha256=_SHA256[name], size=_SIZES[name])
    )
