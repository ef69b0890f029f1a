"""Splits prose, Markdown and JSON records into plain sentences, in time that grows linearly."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import regex

# An entailment model reads a few hundred tokens, so a longer sentence is read in pieces.
LONGEST = 400
_PIECE = regex.compile(rf"\S.{{0,{LONGEST - 1}}}(?:$|(?<=.{{{LONGEST // 2}}})(?=\s))|\S.{{{LONGEST - 1}}}")

_ABBREVIATION = (
    r"\b(?:\p{L}|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Inc|Co|Corp|Gen|Gov|Sen|Rep|Lt|vs|ca|bzw|inkl)\."
    r"|\b(?:No|Nr|Fig|Art|Sec|Vol|pp|[Aa]pprox|Jan|Feb|Mar|Apr|Aug|Sept?|Oct|Nov|Dec)\.(?= \W?\d)"
    r"|(?<!\S)\d\d?\."  # a list's number, or an ordinal
)
_SENTENCE_END = regex.compile(
    rf"(?<=[.!?][\"'\u201d)\]*]{{0,3}})(?<!{_ABBREVIATION})\s++(?!\p{{Ll}})"
    r"|(?<=\b\p{Ll}{3,20}\.)(?=\p{Lu}\p{Ll}*+ )"  # text from web pages loses spaces
    r"|(?<=[\p{Sentence_Terminal}--[.!?\uff0e]])",  # other scripts' stops need no space
    regex.VERSION1,
)
_WRAPPED_LINE = regex.compile(r"(?<=[^\n]{30}[\p{L},] ?)\r?\n(?=\p{Ll}|\d+ \p{Ll})")
_MARKER = regex.compile(
    r"(?P<item>\s*+\* )?[\s>#*_]{0,12}(?P<item>[-+\u2022] |\(?\d{1,3}[.)] |(?i:step) \d{1,3}[*_]{0,2}[:.)])?"
)
_FENCE = regex.compile(r"\s*+```\w*+\s*+")
_LINE_TAG = regex.compile(r"(?i)<(?:br|/p|/tr|/li|/div|/h\d) ?/?>")
_TAG = regex.compile(r"</?\p{L}\w{0,9} ?/?>")
_DECORATION = regex.compile(r"`|(?<!\d)\*|\*(?!\d)|(?<!\w)_++|(?<!_)_++(?!\w)")
_TICKS = str.maketrans(dict.fromkeys("\u2705\u2713\u2714", "yes") | dict.fromkeys("\u274c\u2717\u2718", "no"))
_HEADING = regex.compile(r"\s*+(?:#{1,6} .*|(?:\d+\. )?(\*\*|__)[^*_.]*+\1:?\s*+)")
_TABLE_RULE = regex.compile(r"(?=.*\|)(?=.*-)[\s|:-]*+")
_KEY_BREAK = regex.compile(r"_|(?<=\p{Ll})(?=\p{Lu})")
_SHORT_VALUE = 80


class Sentence(NamedTuple):
    written: str  # as it stands in the text
    plain: str  # without Markdown
    heading: bool = False
    item: bool = False  # of a list
    continues: bool = False  # whether it is a further piece of the row of a table before it


def split_sentences(text: str) -> Iterator[Sentence]:
    """Yield each sentence that has a word. A table's row is one sentence, which names its columns."""
    lines = _WRAPPED_LINE.sub(" ", _TAG.sub(" ", _LINE_TAG.sub("\n", text))).splitlines()
    columns: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if columns and "|" in line:
            yield from _read_row(line, columns)
        elif "|" in line and _TABLE_RULE.fullmatch(following):
            columns = _split_cells(line)
        elif not _FENCE.fullmatch(line) and (marker := _MARKER.match(line)):
            columns, heading, item = [], bool(_HEADING.fullmatch(line)), bool(marker["item"])
            for sentence in _SENTENCE_END.split(line[marker.end() :]):
                yield from (
                    Sentence(each, _DECORATION.sub("", each), heading, item) for each in _cut(sentence)
                )


def _read_row(line: str, columns: list[str]) -> list[Sentence]:
    if _TABLE_RULE.fullmatch(line):
        return []
    names, cells = iter(columns), _split_cells(line.translate(_TICKS))
    row = _DECORATION.sub("", "; ".join(f"{next(names, '')[:_SHORT_VALUE]}: {cell}" for cell in cells))
    return [Sentence(line.strip(), piece, continues=at > 0) for at, piece in enumerate(_cut(row))]


def split_passage(passage: str) -> list[str]:
    """Split a passage into plain sentences. If it is JSON, each object becomes a sentence of its fields."""
    try:
        if isinstance(record := json.loads(passage, parse_float=str, parse_int=str), dict | list):
            return [piece for sentence in _describe(record, "") for piece in _cut(sentence)]
    except (ValueError, RecursionError):
        pass
    return [sentence.plain for sentence in split_sentences(passage)]


def _describe(value: Any, name: str, listed: bool = False) -> Iterator[str]:
    """Put a JSON value in words. An object's short fields stay together, since they describe one thing.

    What is nested in an object is named after it: by its key, or in a list by its first field.
    """
    if isinstance(value, dict):
        fields = [(_KEY_BREAK.sub(" ", key)[:_SHORT_VALUE], each) for key, each in value.items()]
        if short := "; ".join(f"{key}: {_spell(each)}" for key, each in fields if _is_short(each)):
            yield f"{name}: {short}." if name else f"{short}."
        owner = short.partition(";")[0] if listed else name
        for key, each in fields:
            if not _is_short(each):
                yield from _describe(each, f"{owner}, {key}".lstrip(", ")[-_SHORT_VALUE:])
    elif isinstance(value, list):
        for each in value:
            yield from _describe(each, name, listed=True)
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
