"""Finds where a passage mentions an answer, and replaces those words and no others."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

import regex

# Each phrase with its replacement. A phrase that maps to itself protects the shorter phrases inside it.
Rewrite = Mapping[str, str]

# In a script that has no spaces, a mention may begin or end beside any letter.
_LETTER = r"[^\W\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
# Matches inside a word or a number: the 5 of 2.5 or of 10:05 is no mention of five.
_INSIDE = regex.compile(rf"(?<={_LETTER}){_LETTER}|(?<=\d[.,:])\d|(?<=\d)[.,]\d")
_TAKES_AN = regex.compile(r"(?i)(?!eu)[aeio]|u[lmnp](?!i)|8|1[18](?!\d)")


def _find_mentions(phrases: Iterable[str], text: str, flags: int = 0) -> Iterator[re.Match[str]]:
    """Yields each place where a phrase stands as whole words, however it is spaced. The longest wins."""
    ordered = sorted(phrases, key=len, reverse=True)
    patterns = [re.compile(r"\s+".join(map(re.escape, phrase.split())), flags) for phrase in ordered]
    found = (match for pattern in patterns for match in pattern.finditer(text))
    end = 0
    for match in sorted(found, key=lambda match: match.start()):
        if match.start() >= end and not any(_INSIDE.match(text, edge) for edge in match.span()):
            end = match.end()
            yield match


def find_spelling(phrase: str, text: str) -> str | None:
    """Returns the phrase as the text writes it, in the phrase's own case if the text has that."""
    found = [join_words(match[0]) for match in _find_mentions([phrase], text, re.IGNORECASE)]
    return phrase if phrase in found else min(found, key=str.isupper, default=None)


def apply_rewrite(rewrite: Rewrite, text: str) -> str:
    """Replaces each phrase in the text, also where it opens a sentence or is written in capitals."""
    cases: list[Callable[[str], str]] = [str.upper, lambda phrase: phrase[:1].upper() + phrase[1:], str]
    cased = {join_words(case(old)): case(new) for case in cases for old, new in rewrite.items()}
    pieces, end = [], 0
    for match in _find_mentions(cased, text):
        if (new := cased[old := join_words(match[0])]) != old:
            pieces += [text[end : match.start()], new]
            end = match.end()
    return "".join([*pieces, text[end:]])


def keeps_grammar(rewrite: Rewrite, text: str) -> bool:
    """Tells whether the text's "a" or "an" before a phrase, or bare apostrophe after it, would still fit."""
    spoiled = []
    for old, new in rewrite.items():
        if bool(_TAKES_AN.match(old)) != bool(_TAKES_AN.match(new)):
            spoiled += [f"a {old}", f"an {old}"]
        if old.endswith("s") and not new.endswith("s"):
            spoiled += [f"{old}'", f"{old}\u2019"]
    return not any(find_spelling(phrase, text) for phrase in spoiled)


def join_words(text: str) -> str:
    return " ".join(text.split())
