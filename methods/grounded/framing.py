"""Tells what only frames an answer, and so claims nothing: greetings, headings, lead-ins and attributions."""

from itertools import dropwhile

import regex

from harness import is_refusal

from .sentences import Sentence
from .words import read_words

_SOURCE = (
    r"(?:the |these |this |your |our )?(?:(?:given|provided|retrieved|above|first|second|third) )?"
    r"(?:passage|context|document|source|text|article|information|structured data)s?"
    r"(?: #?\d(?:(?:,| and|, and) (?:passage )?\d)*)?(?: (?:provided|given|above))?"
    r"(?: in (?:the )?(?:given |provided )?passages?(?: \d)?)?"
)
# "According to passage 2, …" claims only what follows.
_ATTRIBUTION = regex.compile(
    r"(?i)(?:, )?\b(?:based (?:solely )?on|according to|as (?:\w+ed |seen |shown )?(?:in|per|by)) "
    rf"{_SOURCE}\b(?: ?[,:]|(?=\W*$))|^(?:in |from )?{_SOURCE}[,:]"
    rf"|^{_SOURCE} (?:also )?(?:say|state|mention|note|suggest|indicate|explain|report)s?\b(?: that|:)?"
)
_CLAUSE_END = regex.compile(r"(?<=[,:;\u2013\u2014] |\u2014| - |\b[Aa]nswer is )")
_FORMULA = regex.compile(
    r"(?i)\b(?:thank\w*|hop(?:e|ing)|sorry|apolog\w+|(?:happy|glad|pleased|here) (?:to|if|that|you)|pleasure"
    r"|let (?:me|us) know|let me|let['\u2019]s|(?:have|wishing you) an? \w+(?: \w+)?(?=\W*$)"
    r"|if you(?: have| need| want| would like|['\u2019]d like| get| run into)|a shout|hesitate|questions?"
    r"|good (?:morning|afternoon|evening|luck|news)|best (?:wishes|of luck)|\w+ regards|take care"
    r"|enjoy (?:your|the)|get well|safe (?:travels|trip|journey)|stay safe|congratulations|i understand"
    r"|^(?:hi|hello|hey|dear|happy)|(?:muchas )?gracias|hola|merci|bonjour|(?:vielen )?danke?|hallo)\b"
)
_VERB = regex.compile(r"(?i)\b(?:is|are|was|were|will|can|(?:it|we|they)['\u2019](?:s|re|ll))\b")
_CONDITION = regex.compile(r"(?i)\b(?:if|any\w*|should|whether)\b")
_LONGEST_HEADING = 6  # words


def drop_framing(text: str, asked: frozenset[str]) -> str:
    """Drop attributions, and the opening clauses that state nothing: "Great question, ", "In short: ".

    `asked` are the words of the question.
    """
    *opening, last = _CLAUSE_END.split(" ".join(_ATTRIBUTION.sub("", text).split()))
    return "".join([*dropwhile(lambda clause: _is_courtesy(clause, asked), opening), last])


def only_frames(text: str, sentence: Sentence, asked: frozenset[str]) -> bool:
    """Whether a sentence greets, asks, introduces what follows, or says what the passages leave open.

    `text` is what `drop_framing` left of it.
    """
    words = read_words(text)
    plain = not words.negates and words.numbers <= asked
    if sentence.heading and plain and not _VERB.search(text) and len(text.split()) <= _LONGEST_HEADING:
        return True
    if text.endswith(":"):
        return plain and len(words.stated - asked) <= 1
    if text.endswith("?"):
        return words.numbers <= asked and not text.lower().startswith("did you know")
    return is_refusal(sentence.plain) or all(_is_courtesy(each, asked) for each in _CLAUSE_END.split(text))


def _is_courtesy(clause: str, asked: frozenset[str]) -> bool:
    """A polite formula may name the question's subject and one more thing, but not say what either is."""
    rest, formulas = _FORMULA.subn(" ", clause)
    words = read_words(rest)
    if words.negates or not words.numbers <= asked:
        return False
    asserts = _VERB.search(rest) and not _CONDITION.search(clause)
    return not words.stated or (formulas > 0 and not asserts and len(words.stated - asked) <= 1)
