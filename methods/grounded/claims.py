"""Finds what a response claims, and words each claim so that it can be judged alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import regex

from harness import HarnessError, Query, answer_text

from .framing import drop_framing, only_frames
from .sentences import LONGEST, Sentence, split_sentences
from .words import read_words

MOST_SENTENCES = 200

_YES_OR_NO = regex.compile(
    r"(?i)(?:(?P<yes>yes|yeah|yep|sure|correct|absolutely|certainly|of course)|no|nope)"
    r"(?:,? (?:i|we|you|he|she|it|they|there)(?: \w{2,5}|['\u2019]\w\w?)(?: not|n?['\u2019]t)?)?[.!]*"
)
_LEADING_YES_OR_NO = regex.compile(r"(?i)(yes|no)(?:[,;:]| [-\u2013\u2014]) (?=.)")
_ASKS_YES_OR_NO = regex.compile(
    r"(?i)(?:is|are|was|were|am|do|does|did|has|have|had|can|could|will|would|should|must|may) "
    r"(?!you (?:please|tell|explain|help|give|show|know)\b)(.+?)\??"
)
_PRONOUN = regex.compile(r"(?i)(?:it|he|she|they|that|this)\b")
_FEW_WORDS = 3


@dataclass(frozen=True)
class Claim:
    """A claim stands at `response[start:end]`. `statement` is what an entailment model is asked about.

    An "answer" is a bare name, number, yes or no, which says something only with its question. A "verdict" is
    a yes or no that the response goes on to explain.
    """

    start: int
    end: int
    text: str
    statement: str
    kind: Literal["sentence", "answer", "verdict"] = "sentence"


def find_claims(query: Query) -> list[Claim]:
    """Find the claims of a response. One that holds nothing but courtesies is judged as an answer."""
    response = query.response or ""
    sentences = list(islice(split_sentences(answer_text(response)), MOST_SENTENCES + 1))
    if len(sentences) > MOST_SENTENCES:
        raise HarnessError(
            f'the response to "{query.question[:60]}" has more than {MOST_SENTENCES} sentences.\n'
            "Judge it in parts."
        )
    question = " ".join(query.question.split())[-LONGEST:]
    located = list(zip(_locate(sentences, response), sentences, strict=True))
    return list(_read_claims(located, question, query.context)) or [
        Claim(*span, each.plain, _join(question, each.plain), "answer") for span, each in located
    ]


def _read_claims(
    located: list[tuple[tuple[int, int], Sentence]], question: str, context: str
) -> Iterator[Claim]:
    asked, closed = read_words(question).stated, _ASKS_YES_OR_NO.fullmatch(question.rpartition(". ")[2])
    texts = [drop_framing(each.plain, asked) for _, each in located]
    stating = [not only_frames(text, each, asked) for text, (_, each) in zip(texts, located, strict=True)]
    lead_in, first = "", True
    for ((start, end), _), text, states in zip(located, texts, stating, strict=True):
        if first and closed and _YES_OR_NO.fullmatch(text):
            alone = sum(stating) == states
            yield Claim(start, end, "", _state_verdict(closed, text), "answer" if alone else "verdict")
        elif not states:
            lead_in = text if text.endswith(":") else lead_in
            continue
        elif sum(stating) == 1 and _is_bare(text, context):
            yield Claim(start, end, text, _join(question, text), "answer")
        else:
            if first and closed and (verdict := _LEADING_YES_OR_NO.match(text)):
                yield Claim(start, start + len(verdict[1]), "", _state_verdict(closed, verdict[1]), "verdict")
                text = text[verdict.end() :]
            if len(text.split()) <= _FEW_WORDS and not text.endswith("."):  # an item of a list
                yield Claim(start, end, text, f"{lead_in} {text}" if lead_in else _join(question, text))
            elif first and not closed and sum(stating) == 1 and _PRONOUN.match(text):
                yield Claim(start, end, text, _join(question, text))
            else:
                yield Claim(start, end, text, text)
            lead_in = text if text.endswith(":") else lead_in
        first = False


def _is_bare(text: str, context: str) -> bool:
    """Whether the text is a few words, a name or a phrase cut from a passage, rather than a sentence."""
    words, phrase = text.split(), text.rstrip(".")
    lower = sum(word.islower() and len(word) > _FEW_WORDS for word in words)
    return len(words) <= _FEW_WORDS or (len(words) <= 3 * _FEW_WORDS and (not lower or phrase in context))


def _state_verdict(closed: regex.Match[str], reply: str) -> str:
    """A yes affirms the question without its first verb. Entailment models read a no well as it stands."""
    agrees = (found := _YES_OR_NO.fullmatch(reply)) and found["yes"]
    return f"{closed[1]}." if agrees else _join(closed[0], "No.")


def _join(question: str, answer: str) -> str:
    return f"{question}{'?' * question[-1:].isalnum()} {answer}"


def _locate(sentences: list[Sentence], response: str) -> list[tuple[int, int]]:
    """Find each sentence in the response, from the last one back, since reasoning comes before an answer.

    A citation may have been cut from a sentence, which is then found word by word.
    """
    spans, limit = [], len(response)
    for text in reversed([sentence.written for sentence in sentences]):
        parts = [text] if response.rfind(text, 0, limit) >= 0 else regex.findall(r"\w+", text)
        start = limit
        for part in reversed(parts):
            start = found if (found := response.rfind(part, 0, start)) >= 0 else start
        end = start
        for part in parts:
            end = found + len(part) if (found := response.find(part, end, limit)) >= 0 else end
        spans.append((start, end))
        limit = start
    return spans[::-1]
