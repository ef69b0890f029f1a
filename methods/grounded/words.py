"""Sorts a text's words into those that state something, numbers, names and negations."""

# ruff: noqa: SIM905 (a list of words reads best as a line of text)

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import regex

from harness import split_words

_NEGATIONS = frozenset("no not cannot never none nor neither nobody nothing without".split())
_GRAMMAR = frozenset(
    """a about above after again all along already also although always am among an and another any are
    around as at be because been before being below between both but by ca can could did do does during
    each either else even ever every few for from further had has have having he her here hers him his how
    however i if ill im in into is it its itself ive just like many may me might more most much must my
    now of off on once only onto or other others our out over own per same several shall she should since
    so some still such than that the their them then there these they this those though through thus to
    too under until up upon us very was we well were what when where whether which while who whom whose
    why will with within wo would yet you youd youll your youre youve""".split()
)
# These words speak of the conversation, not of the world: "Happy to help!", "Here is a brief summary:".
_FRAMING = frozenset(
    """absolutely according additional additionally answer anything anytime apologies apologize appreciate
    article ask assist assistance assistant base brief briefly bye certainly cheers clarify clear concern
    conclusion confusion context course detail document excellent explain finally find follow found give
    given glad good goodbye great guidance happy hear hello help helpful hey hi hope id inconvenience info
    information instruction key know let look luck main mention need note ok okay overall overview passage
    patience please pleasure point provide question quick reach regards relevant short sincerely sorry
    source specific step structured summarize summary sure text thank therefore thing understand useful
    want warning way welcome write""".split()
)
_STOCK_PHRASES = regex.compile(r"(?i)\b(?:feel free to|no (?:problem|worries)|get in touch)\b")
_ENDING = regex.compile(r"(?<=\p{L}{3})(?:ies|ied|ing|ed|es|e|(?<!s)s|y)$")
_NAME = regex.compile(r"(?<=[\p{L},] )\p{Lu}[\p{L}\p{M}]+")
_TIME = regex.compile(r"(?i)\b(\d\d?)(?::(\d\d?))? ?([ap])\.?m\b|\b(\d\d?):(\d\d?)\b")


@dataclass(frozen=True)
class Words:
    """The words of a text, as stems. Numbers are values, so "4,200" is "4200" and 9 pm is "21:00"."""

    content: tuple[str, ...]
    stated: frozenset[str]  # the content, less the words that only frame an answer
    numbers: frozenset[str]
    negated: frozenset[str]  # the first word of content after each negation
    negates: bool


def read_words(text: str) -> Words:
    words = split_words(_TIME.sub(_write_time, _STOCK_PHRASES.sub(" ", text)))
    kept = [word for word in words if word not in _GRAMMAR and word not in (",", ".")]
    content = _stem_all(word for word in kept if word not in _NEGATIONS)
    return Words(
        content=content,
        stated=frozenset(content) - _FRAMING_STEMS,
        # "One" and "first" are rarely counts.
        numbers=frozenset(word for word in content if word[-1].isdigit() and word != "1"),
        negated=frozenset(_stem_all(word for before, word in pairwise(kept) if before in _NEGATIONS)),
        negates=not _NEGATIONS.isdisjoint(kept),
    )


def find_names(text: str) -> frozenset[str]:
    """Find the stems of the words that have a capital in the middle of a sentence."""
    return read_words(" , ".join(_NAME.findall(text))).stated


def _stem_all(words: Iterable[str]) -> tuple[str, ...]:
    """Drop English endings, and all after the sixth letter, which serves other languages roughly too."""
    return tuple(word if word[-1].isdigit() else _ENDING.sub("", word)[:6] for word in words)


def _write_time(found: regex.Match[str]) -> str:
    hour = int(found[4] or int(found[1]) % 12 + 12 * (found[3].lower() == "p"))
    return f"{hour}:{int(found[2] or found[5] or 0):02}"


_FRAMING_STEMS = frozenset(_stem_all(_FRAMING))
