"""Finds what a response claims, and words each claim so that it can be judged alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import regex

from harness import Query, split_words

from .framing import VERB, drop_framing, drop_opening, is_small_talk, only_frames
from .response import Located, read_response
from .sentences import LONGEST, split_sentences
from .words import find_names, read_words

_ECHO = r"(?:,? (?:i|we|you|he|she|it|they|there)(?: \w{2,5}|['\u2019]\w\w?)(?: not|n?['\u2019]t)?)?[.!]*"
_YES_OR_NO = regex.compile(rf"(?i)(?:yes|yeah|yep|(?P<no>no|nope)){_ECHO}")
# These mean yes if they stand alone, and otherwise only agree to help.
_ASSENT = regex.compile(rf"(?i)(?:sure|correct|absolutely|certainly|of course){_ECHO}")
_LEADING_YES_OR_NO = regex.compile(r"(?i)(yes|no)(?:[,;:]| [-\u2013\u2014]) (?=.)")
_ASKS_YES_OR_NO = regex.compile(
    r"(?i)(?P<verb>is|are|was|were|am|do|does|did|has|have|had|can|could|will|would|should|must|may)"
    r"(?:n?['\u2019]t)? (?!you (?:please|tell|explain|help|give|show|know)\b)"
    r"(?P<pronoun>(?:i|you|we|he|she|it|they|there) )?(?P<rest>.+?)\??|(?P<rest>.+), (?:right|correct)\?"
)
_PRONOUN = regex.compile(r"(?i)(?:it|he|she|they|that|this)\b")
_FEW_WORDS = 3
_SHORT_SENTENCE = 9  # words. A longer one mostly names its own subject.


@dataclass(frozen=True)
class Claim:
    """A claim stands at `response[start:end]`. `statement` is what an entailment model is asked about.

    An "answer" is a bare name, number, yes or no, which says something only with its question. An "opening"
    is a yes or no that the response goes on to explain.
    """

    start: int
    end: int
    text: str
    statement: str
    kind: Literal["sentence", "answer", "opening"] = "sentence"


def find_claims(query: Query) -> list[Claim]:
    """Find the claims of a response. Mere courtesies are judged as an answer, except after small talk."""
    sentences, question = read_response(query), " ".join(query.question.split())[-LONGEST:]
    if (claims := list(_read_claims(sentences, question, query.context))) or is_small_talk(question):
        return claims
    return [
        Claim(each.start, each.end, each.plain, _join(question, each.plain), "answer") for each in sentences
    ]


def _read_claims(sentences: Sequence[Located], question: str, context: str) -> Iterator[Claim]:
    asked, closed = read_words(question).stated, _find_closed_question(question)
    known = asked | read_words(context).stated if any(each.heading for each in sentences) else asked
    texts = [drop_framing(each.plain, asked) for each in sentences]
    states = [not only_frames(text, each, asked, known) for text, each in zip(texts, sentences, strict=True)]
    first, lead_in, previous = True, "", ""
    for sentence, text, stated in zip(sentences, texts, states, strict=True):
        start, end, alone = sentence.start, sentence.end, sum(states) == stated
        if first and closed and (_YES_OR_NO.fullmatch(text) or (alone and _ASSENT.fullmatch(text))):
            yield _state_yes_or_no(closed, text, start, end, "answer" if alone else "opening")
        elif stated and alone and _is_bare(text):
            yield Claim(start, end, text, _join(question, text), "answer")
        elif stated and not (sentence.introduces and _is_label(text)):
            if first and closed and (leading := _LEADING_YES_OR_NO.match(text)):
                yield _state_yes_or_no(closed, leading[1], start, start + len(leading[1]), "opening")
                text = text[leading.end() :]
            subject = _find_subject(text, sentence, lead_in, previous, "" if closed else question, alone)
            yield Claim(start, end, text, f"{subject} {text}".lstrip())
            previous = text
        elif not sentence.introduces:
            continue
        if sentence.introduces:
            lead_in = f"{text.rstrip(':')}:" if read_words(text).stated else ""
        else:
            first, lead_in = False, lead_in if sentence.item or not sentence.after_item else ""


def _find_subject(
    text: str, sentence: Located, lead_in: str, previous: str, question: str, alone: bool
) -> str:
    """Find what to put before a claim that does not say what it is about, or else ""."""
    words, points_back = len(split_words(text)), _PRONOUN.match(text)
    if points_back and alone:
        return _join(question, "").rstrip()
    if words <= _FEW_WORDS and not text.endswith((".", "\u3002")):
        return lead_in or _join(question, "").rstrip()
    if words > _SHORT_SENTENCE:
        return ""
    if sentence.item and lead_in and _is_label(lead_in):
        return lead_in
    return previous if points_back and (read_words(text).numbers or find_names(text)) else ""


def _is_label(text: str) -> bool:
    """Whether a heading or a lead-in only names what follows it, as "Basic plan" or "Not refundable:" do."""
    return len(text.split()) <= _FEW_WORDS


def _is_bare(text: str) -> bool:
    """Whether the text is a name, a number or a few words, rather than a sentence."""
    words = [word for word in split_words(text) if word not in ",."]
    lower = any(word.islower() and len(word) > _FEW_WORDS for word in text.split())
    is_name = len(words) <= _SHORT_SENTENCE and not lower and text.lower() != text
    return (len(words) <= _FEW_WORDS or is_name) and not VERB.search(text)


def _find_closed_question(question: str) -> regex.Match[str] | None:
    """Match the last thing that is asked, if it wants a yes or a no."""
    sentences = [sentence.plain for sentence in split_sentences(question)] or [""]
    last = next((each for each in reversed(sentences) if each.endswith("?")), sentences[-1])
    return _ASKS_YES_OR_NO.fullmatch(drop_opening(last, frozenset()))


def _state_yes_or_no(
    closed: regex.Match[str], reply: str, start: int, end: int, kind: Literal["answer", "opening"]
) -> Claim:
    """A yes turns the question into a statement. Entailment models read a no well as it stands.

    Where the subject is no pronoun, its end is unknown, so the question only loses its first verb.
    """
    denies = (found := _YES_OR_NO.fullmatch(reply)) and found["no"]
    subject = f"{closed['pronoun']}{closed['verb'].lower()} " if closed["pronoun"] else ""
    statement = _join(closed[0], "No.") if denies else f"{subject}{closed['rest']}."
    return Claim(start, end, closed["rest"], statement, kind)


def _join(question: str, answer: str) -> str:
    return f"{question}{'?' * question[-1:].isalnum()} {answer}"
