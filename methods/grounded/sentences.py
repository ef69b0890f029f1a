"""Splits prose, Markdown and JSON records into plain sentences, in time that grows linearly."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import regex

# An entailment model reads a few hundred tokens, so a longer sentence is read in pieces.
LONGEST = 400
_PIECE = regex.compile(rf"\S.{{0,{LONGEST - 1}}}(?:$|(?<=.{{{LONGEST // 2}}})(?=\s))|\S.{{{LONGEST - 1}}}")

# A small number with a full stop is often a list's, or an ordinal.
_ABBREVIATION = r"\b(?:\p{L}|(?<!\S)\d\d?|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Inc|Co|Gen|Gov|Sen|Rep|Lt|vs|ca)\."
_SENTENCE_END = regex.compile(
    rf"(?<=[.!?][\"'\u201d)\]*]{{0,3}})(?<!{_ABBREVIATION}|\bNo\.(?= \d))\s++(?!\p{{Ll}})"
    r"|(?<=\b\p{Ll}{3,20}\.)(?=\p{Lu}\p{Ll}*+ )"  # text from web pages loses spaces
    r"|(?<=[\p{Sentence_Terminal}--[.!?\uff0e]])",  # other scripts' stops need no space
    regex.VERSION1,
)
_WRAPPED_LINE = regex.compile(r"(?<=[\p{L},] ?)\r?\n(?=\p{Ll})")
_MARKER = regex.compile(r"^[\s>#*_]{0,12}(?:[-+\u2022] |\(?\d{1,3}[.)] |(?i:step) \d{1,3}[*_]{0,2}[:.)])?")
_DECORATION = regex.compile(r"[*`]|(?<!\w)_++|(?<!_)_++(?!\w)|</?\p{L}{1,10} ?/?>")
_HEADING = regex.compile(r"\s*+(?:#{1,6} .*|(?:\d+\. )?(\*\*|__)[^*_.]*+\1:?\s*+)")
_TABLE_RULE = regex.compile(r"(?=.*\|)(?=.*-)[\s|:-]*+")
_KEY_BREAK = regex.compile(r"_|(?<=\p{Ll})(?=\p{Lu})")
_SHORT_VALUE = 80


class Sentence(NamedTuple):
    written: str  # as it stands in the text
    plain: str  # without Markdown
    heading: bool = False


def split_sentences(text: str) -> Iterator[Sentence]:
    """Yield each sentence that has a word. A table's row is one sentence, which names its columns."""
    lines = _WRAPPED_LINE.sub(" ", text).splitlines()
    columns: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if _TABLE_RULE.fullmatch(following):
            columns = _split_cells(line)
        elif columns and "|" in line:
            if not _TABLE_RULE.fullmatch(line):
                names = iter(columns)
                row = "; ".join(f"{next(names, '')[:_SHORT_VALUE]}: {cell}" for cell in _split_cells(line))
                yield from (Sentence(line.strip(), piece) for piece in _cut(_DECORATION.sub("", row)))
        elif not line.lstrip().startswith("```"):
            columns, heading = [], bool(_HEADING.fullmatch(line))
            for sentence in _SENTENCE_END.split(_MARKER.sub("", line)):
                yield from (Sentence(part, _DECORATION.sub("", part), heading) for part in _cut(sentence))


def split_passage(passage: str) -> list[str]:
    """Split a passage into plain sentences. If it is JSON, each object becomes a sentence of its fields."""
    try:
        if isinstance(record := json.loads(passage, parse_float=str, parse_int=str), dict | list):
            return [piece for sentence in _describe(record, "") for piece in _cut(sentence)]
    except (ValueError, RecursionError):
        pass
    return [sentence.plain for sentence in split_sentences(passage)]


def _describe(value: Any, name: str) -> Iterator[str]:
    """Put a JSON value in words. An object's short fields stay together, since they describe one thing."""
    if isinstance(value, dict):
        fields = [(_KEY_BREAK.sub(" ", key)[:_SHORT_VALUE], each) for key, each in value.items()]
        if short := "; ".join(f"{key}: {_spell(each)}" for key, each in fields if _is_short(each)):
            yield f"{name}: {short}." if name else f"{short}."
        for key, each in fields:
            if not _is_short(each):
                yield from _describe(each, key)
    elif isinstance(value, list):
        for each in value:
            yield from _describe(each, name)
    else:
        yield from (sentence.plain for sentence in split_sentences(_spell(value)))


def _is_short(value: Any) -> bool:
    if isinstance(value, list):
        return not any(isinstance(each, dict | list) for each in value) and all(map(_is_short, value))
    return not isinstance(value, dict) and len(str(value)) <= _SHORT_VALUE


def _spell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spell, value))
    return {True: "yes", False: "no", None: "unknown"}.get(value, str(value))


def _split_cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().strip("|").split("|")]


def _cut(sentence: str) -> list[str]:
    return [piece for piece in _PIECE.findall(" ".join(sentence.split())) if regex.search(r"[^\W_]", piece)]
