import re
from collections.abc import Sequence

from pydantic import PositiveInt

from harness import (
    MAY_ABSTAIN,
    Backbone,
    Decoding,
    Method,
    Paths,
    Prediction,
    Prompt,
    Query,
    Reply,
    is_refusal,
    register_method,
)

RECALL = (
    "From your own knowledge, write a passage of one or two sentences that answers each question. "
    "If you do not know the answer, say so."
)
RECALL_SHOTS = (
    ("Who designed the Paimio Sanatorium?", "The Paimio Sanatorium in Finland was designed by Alvar Aalto."),
    ("Who was the ninth keeper of the Kopu lighthouse?", "I don't know."),
    ("Which river flows through Valmiera?", "The Gauja flows through Valmiera, a town in northern Latvia."),
)

CONSOLIDATE = (
    "Each question comes with passages, retrieved or recalled from your memory, and any may be wrong. "
    "Give each passage's answer, and group the passages that agree. "
    "Then put the best supported answer, as a short phrase, between <answer> and </answer>."
)
# A query, what was recalled for it, and the reply. Each source wins once, and once they agree.
# Shown groups alone, a small model says of any two passages that they agree.
CONSOLIDATE_SHOTS = (
    (
        Query("Who designed the Paimio Sanatorium?", "The Paimio Sanatorium is said to be by Mozart."),
        "The Paimio Sanatorium in Finland was designed by Alvar Aalto.",
        "Passage 1 gives: Mozart\nPassage 2 gives: Alvar Aalto\n"
        "Groups: Mozart (1); Alvar Aalto (2)\nBest supported: <answer>Alvar Aalto</answer>",
    ),
    (
        Query("Which river flows through Valmiera?", "Valmiera has a theatre, and lies on the Gauja."),
        "The Gauja flows through Valmiera, a town in northern Latvia.",
        "Passage 1 gives: the Gauja\nPassage 2 gives: the Gauja\n"
        "Groups: the Gauja (1, 2)\nBest supported: <answer>the Gauja</answer>",
    ),
    (
        Query(
            "When was the Kopu lighthouse finished?",
            ["The Kopu lighthouse was completed in 1531.", "Work on the tower at Kopu ended in 1531."],
        ),
        "The Kopu lighthouse was probably built around 1700.",
        "Passage 1 gives: 1531\nPassage 2 gives: 1531\nPassage 3 gives: 1700\n"
        "Groups: 1531 (1, 2); 1700 (3)\nBest supported: <answer>1531</answer>",
    ),
)

_TAGGED = re.compile(r".*<answer>(.*?)</answer>", re.IGNORECASE | re.DOTALL)


@register_method("astute-rag")
class AstuteRag(Method):
    """Have the model write a passage from memory, compare it with the retrieved ones, and give the best
    supported answer (Wang et al., 2024).
    """

    recall_tokens: PositiveInt = 128
    max_tokens: PositiveInt = 256

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        prompts = [Prompt.after(RECALL, RECALL_SHOTS, query.question) for query in queries]
        recalls = lm.generate(prompts, Decoding(self.recall_tokens), stage="recalled passages")
        recalled = ["" if is_refusal(reply.text) else reply.text for reply in recalls]

        instruction = f"{CONSOLIDATE} {MAY_ABSTAIN}" if abstain else CONSOLIDATE
        shots = [(_format_message(query, passage), reply) for query, passage, reply in CONSOLIDATE_SHOTS]
        prompts = [Prompt.after(instruction, shots, text) for text in map(_format_message, queries, recalled)]
        replies = lm.generate(prompts, Decoding(self.max_tokens), stage="grouped passages")
        return list(map(_decide, replies, recalled, lm.paths(queries)))


def _format_message(query: Query, recalled: str) -> str:
    sourced = [*(("retrieved", passage) for passage in query.passages), ("recalled", recalled)]
    shown = [(source, text) for source, text in sourced if text.strip()]
    lines = [f"Passage {n} ({source}): {text}" for n, (source, text) in enumerate(shown, 1)]
    return "\n\n".join([*lines, f"Question: {query.question}"])


def _decide(reply: Reply, recalled: str, paths: Paths) -> Prediction:
    """Take what is between the last tags, or a refusal on the last line. With neither, take the CK answer."""
    tagged, last_line = _TAGGED.match(reply.text), reply.text.rpartition("\n")[2]
    if tagged and (answer := tagged[1].strip()):
        return Prediction(answer, details={"recalled": recalled})
    if is_refusal(last_line):
        return Prediction(last_line, details={"recalled": recalled})
    return Prediction(paths.ck.text, source="ck", details={"recalled": recalled, "unparsed": True})
