"""Finds the sentences of a response that its reader takes as statements, and where each of them stands."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import regex

from harness import HarnessError, Query, answer_text

from .sentences import Sentence, split_sentences

MOST_SENTENCES = 200

_EXPLANATION = regex.compile(r"(?i)^(?:explanation|rationale|reasoning|analysis): ?")
# An entry in a list of sources has a marker or a label before it, or else no full stop and few plain words.
_PROSE = regex.compile(r"(?!\[|[^:]{0,20}:)(?=(?:.*? \p{Ll}+\b){3}).*[.!]")
_SIGN_OFF = regex.compile(r"(?i)(?:\w+ )?(?:regards|sincerely|cheers|best|wishes),?")
_LONGEST_SIGNATURE = 8  # words


@dataclass(frozen=True)
class Located:
    """A sentence that stands at `response[start:end]`."""

    start: int
    end: int
    plain: str
    heading: bool
    item: bool  # of a list
    after_item: bool
    introduces: bool  # it is a heading or ends with a colon, and more follows


def read_response(query: Query) -> list[Located]:
    """Read the answer without reasoning, citations or a signature, and then any prose that follows it."""
    response = query.response or ""
    sentences = list(islice(split_sentences(answer_text(response)), MOST_SENTENCES + 1))
    spans = _locate(sentences[:MOST_SENTENCES], response, _find_start(sentences[:MOST_SENTENCES], response))
    if spans and not response.lstrip().startswith(("{", "```json")):
        rest = split_sentences(response[spans[-1][1] :].partition("\n")[2])
        more = [each._replace(plain=_EXPLANATION.sub("", each.plain)) for each in rest]
        more = [each for each in more if not each.item and _PROSE.fullmatch(each.plain)]
        sentences, spans = sentences + more, spans + _locate(more[:MOST_SENTENCES], response, spans[-1][1])
    if len(sentences) > MOST_SENTENCES:
        raise HarnessError(
            f'the response to "{query.question[:60]}" has more than {MOST_SENTENCES} sentences.\n'
            "Judge it in parts."
        )
    sentences = _drop_signature(sentences)
    return [
        Located(
            *spans[at],
            each.plain,
            each.heading,
            each.item,
            after_item=at > 0 and sentences[at - 1].item,
            introduces=(each.heading or each.plain.endswith((":", "\uff1a"))) and at + 1 < len(sentences),
        )
        for at, each in enumerate(sentences)
    ]


def _drop_signature(sentences: list[Sentence]) -> list[Sentence]:
    for at, sentence in enumerate(sentences):
        if at and _SIGN_OFF.fullmatch(sentence.plain):
            signature = " ".join(each.plain for each in sentences[at + 1 :])
            if len(signature.split()) <= _LONGEST_SIGNATURE and not signature.endswith((".", "!")):
                return sentences[:at]
    return sentences


def _find_start(sentences: Sequence[Sentence], response: str) -> int:
    """Find the last place where the sentences can start, since reasoning before them may repeat them."""
    start = len(response)
    for text in reversed([sentence.written for sentence in sentences if not sentence.continues]):
        for part in reversed(_split_to_find(text, response[:start])):
            start = found if (found := response.rfind(part, 0, start)) >= 0 else start
    return start


def _locate(sentences: Sequence[Sentence], response: str, end: int) -> list[tuple[int, int]]:
    """Find each sentence in turn, from `end` on. The pieces of a table's long row share the row's place."""
    spans: list[tuple[int, int]] = []
    for sentence in sentences:
        places = []
        for part in [] if spans and sentence.continues else _split_to_find(sentence.written, response[end:]):
            if (found := response.find(part, end)) >= 0:
                places.append(found)
                end = found + len(part)
        spans.append((places[0], end) if places else spans[-1] if spans else (0, len(response)))
    return spans


def _split_to_find(text: str, response: str) -> list[str]:
    """A sentence from which a citation was cut has to be found word by word."""
    return [text] if text in response else regex.findall(r"\w+", text)
