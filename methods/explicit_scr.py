import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, PositiveInt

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
    Side,
    is_refusal,
    register_method,
    words_overlap,
)

# Small models ignore a format that is only asked for, and copy one that is shown with blanks.
MESSAGE = """\
Context: {query.context}

Question: {query.question}
Your own answer: {pk}
The context's answer: {ck}

Either answer may be wrong.{may_abstain} Your response must have exactly 3 lines. \
The first starts with "Confidence:" and explains how sure you are of your own answer. \
The second starts with "Check:" and compares the context with what you know. \
The last starts with "Final answer:" and gives only your choice."""

SHOTS = (
    (
        (Query("How many sides does a pentagon have?", "A pentagon has seven sides."), "Five", "Seven"),
        'Confidence: I am sure, because "penta" means five.\n'
        "Check: The context says seven, but that shape is a heptagon.\n"
        "Final answer: Five",
    ),
    (
        (
            Query("Which river flows through Graz?", "Graz, in Styria, is on the Mur."),
            "The Danube",
            "The Mur",
        ),
        "Confidence: I am unsure, because I only guessed Austria's best-known river.\n"
        "Check: The context is right that Graz is in Styria, which the Danube does not cross.\n"
        "Final answer: The Mur",
    ),
    (
        (Query("Who composed Carmen?", "Carmen is an opera by Georges Bizet."), "Bizet", "Georges Bizet"),
        "Confidence: I am sure, because Carmen is Bizet's best-known work.\n"
        "Check: The context agrees with what I know.\n"
        "Final answer: Georges Bizet",
    ),
)

# A closing quotation mark after the label shows that the instruction is being repeated.
_LABEL = re.compile(r'final (?:answer|choice)[*_ ]*:(?!"\s)', re.IGNORECASE)
_PHRASE = re.compile(r"final (?:answer|choice)[*_ ]+is\b:?", re.IGNORECASE)
_REASONING = re.compile(r"(?:\d\W+)?(?:confidence|check)[*_ ]*:", re.IGNORECASE)
_SOURCES: dict[Side, re.Pattern[str]] = {
    "pk": re.compile(r"(?:my|your)(?: own)? answer\.?", re.IGNORECASE),
    "ck": re.compile(r"(?:the )?context(?:(?:\Ws)? answer)?\.?", re.IGNORECASE),
}
_SHORT = 6  # the most words on an unmarked line that is an answer, and not more reasoning


@register_method("explicit-scr")
class ExplicitScr(Method):
    """Show the model both answers, and have it reason about them and then choose (Huang et al., 2025)."""

    shots: Annotated[int, Field(ge=0, le=len(SHOTS))] = 0
    max_tokens: PositiveInt = 512

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        both = lm.paths(queries)
        prompts = [self.prompt(query, paths, abstain) for query, paths in zip(queries, both, strict=True)]
        return list(map(decide, both, lm.generate(prompts, Decoding(self.max_tokens), stage="reasoning")))

    def prompt(self, query: Query, paths: Paths, abstain: bool = False) -> Prompt:
        shots = tuple((format_message(*case, abstain), reply) for case, reply in SHOTS[: self.shots])
        return Prompt(format_message(query, paths.pk.text, paths.ck.text, abstain), shots)


def format_message(query: Query, pk: str, ck: str, abstain: bool = False) -> str:
    return MESSAGE.format(query=query, pk=pk, ck=ck, may_abstain=f" {MAY_ABSTAIN}" if abstain else "")


def decide(paths: Paths, reply: Reply) -> Prediction:
    """Take the choice after the last "Final answer:", or else on the last line. An unclear one gives CK."""
    choice, marked = _find_choice(reply)
    for side, source in _SOURCES.items():
        if source.fullmatch(choice):
            return Prediction(paths[side].text, source=side)
    if is_refusal(choice):
        return Prediction(choice)
    named = _find_named_sides(paths, choice)
    if len(named) == 1 or (named and words_overlap(paths.pk.text, paths.ck.text)):
        return Prediction(choice, source=named[-1])
    if choice and not named and (marked or len(choice.split()) <= _SHORT):
        return Prediction(choice)
    return Prediction(paths.ck.text, source="ck", details={"unparsed": True})


def _find_choice(reply: Reply) -> tuple[str, bool]:
    """Find the line that holds the choice, empty if there is none, and whether it was marked as final."""
    *before, tail = (_LABEL if _LABEL.search(reply.text) else _PHRASE).split(reply.text)
    lines = [line for raw in tail.splitlines() if (line := raw.lstrip("#> ").strip(" \t*_`\"'"))] or [""]
    line = lines[0] if before else "" if reply.cut_off else lines[-1]
    return "" if _REASONING.match(line) else line, bool(before)


def _find_named_sides(paths: Paths, choice: str) -> list[Side]:
    """Find the sides whose answer is the choice word for word, or failing that matches it."""
    sides: tuple[Side, Side] = ("pk", "ck")
    quoted = [side for side in sides if choice and _trim(choice) == _trim(paths[side].text)]
    return quoted[-1:] or [side for side in sides if words_overlap(choice, paths[side].text)]


def _trim(answer: str) -> str:
    return answer.casefold().rstrip(".")
