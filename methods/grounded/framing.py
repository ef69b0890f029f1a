"""Tells what only frames an answer, and so claims nothing: greetings, headings, lead-ins and attributions."""

from itertools import dropwhile

import regex

from harness import is_refusal

from .response import Located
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
    rf"{_SOURCE}\b(?:(?=\W*$)| ?[,:])|^(?:in |from )?{_SOURCE}[,:]"
    rf"|^{_SOURCE} (?:also )?(?:say|state|mention|note|suggest|indicate|explain|report)s?\b(?: that|:)?"
)
_NO_FIGURES = regex.compile(rf"(?i)\b{_SOURCE}|\b\d+ words\b")  # "Passage 2", "in 50 words"
_CLAUSE_END = regex.compile(r"(?<=[,:;\u2013\u2014] |\u2014| - |\b[Aa]nswer is )")
_FORMULA = regex.compile(
    r"(?i)\b(?:thank\w*|hop(?:e|ing)|sorry|apolog\w+|(?:happy|glad|pleased|here) (?:to|if|that|you)|pleasure"
    r"|let (?:me|us) know|let me|let['\u2019]s|(?:have|wishing you) an? \w+(?: \w+)?(?=\W*$)"
    r"|if you(?: have| need| want| would like|['\u2019]d like| get| run into)|a shout|questions?"
    r"|(?:do not|don['\u2019]t) hesitate"
    r"|good (?:morning|afternoon|evening|luck|news)|best (?:wishes|of luck)|\w+ regards|take care"
    r"|enjoy (?:your|the)|get well|safe (?:travels|trip|journey)|stay safe|i understand"
    r"|^(?:hi|hello|hey|dear|happy)|(?:muchas )?gracias|hola|merci|bonjour|(?:vielen )?danke?|hallo"
    r"|ich hoffe|das hilft(?: ihnen| dir| weiter)*|(?:espero|j['\u2019]espère) que[\w ]{0,20}(?:ayud|aid)\w*"
    r"|(?:contact|reach out to) (?:us|me|our(?: \w+){0,2} (?:team|support|service)))\b"
)
# These wish, thank or sympathise, and take a few words more than other formulas do.
_SENTIMENT = regex.compile(
    r"(?i)(?:and |but |do |just |please )*(?:(?:i |we )?hope|wishing you|thanks?(?: you)?(?: \w+ much)? for"
    r"|(?:i['\u2019]m |i am )?(?:\w+ )?sorry (?:about|for|to hear)|let (?:me|us) know|say the word"
    r"|that sounds|how \w+(?=\W*$)|if you(?: have| need| want| would like|['\u2019]d like)"
    r"|feel free to (?:ask|message|reach))\b"
)
VERB = regex.compile(r"(?i)\b(?:is|are|was|were|will|can|(?:it|we|they)['\u2019](?:s|re|ll))\b")
_CONDITION = regex.compile(r"(?i)\b(?:if|any\w*|should|whether)\b")
# A statement may end in an offer: "Cards are refundable too, would you like that?"
_OFFER = regex.compile(
    r"(?i)(?:[;\u2013\u2014]| -|,|(?<=\w\.\w\.)) ?"
    r"(?:(?:would|do|shall|may|can) (?:you|i)|anything else)\b.*\?$"
)
_SPEAKER = regex.compile(r"(?i)\b(?:i|passages?|context|documents?|sources?|text|information|answer)\b")
_REASON = regex.compile(r"(?i)\b(?:because|since|which)\b(?! (?:the|it|there) )")
_LONGEST_HEADING = 6  # words
_NEW_IN_HEADING = 2  # words that the passages lack


def drop_framing(text: str, asked: frozenset[str]) -> str:
    """Drop a sentence's attributions, opening and closing offer. `asked` are the words of the question."""
    return _OFFER.sub("", drop_opening(" ".join(_ATTRIBUTION.sub("", text).split()), asked))


def drop_opening(text: str, asked: frozenset[str]) -> str:
    """Drop the first clauses if they state nothing: "Great question, ", "In short: "."""
    *opening, last = _CLAUSE_END.split(text)
    return "".join([*dropwhile(lambda clause: _is_courtesy(clause, asked), opening), last])


def only_frames(text: str, sentence: Located, asked: frozenset[str], known: frozenset[str]) -> bool:
    """Whether a sentence greets, asks, introduces what follows, or says that the passages lack something.

    `text` is what `drop_framing` left of it. `known` are the words of the question and the passages.
    """
    words = read_words(_NO_FIGURES.sub("", text))
    if not words.numbers <= asked:
        return False
    if sentence.introduces and sentence.heading and len(text.split()) <= _LONGEST_HEADING:
        return not (words.negates or VERB.search(text)) and len(words.stated - known) <= _NEW_IN_HEADING
    if text.endswith((":", "\uff1a")):
        return not words.negates and len(words.stated - asked) <= 1
    if text.endswith(("?", "\uff1f", "\u061f")):
        return not text.lower().startswith("did you know")
    if is_refusal(sentence.plain) and _SPEAKER.search(sentence.plain) and not _REASON.search(text):
        return True
    return all(_is_courtesy(clause, asked) for clause in _CLAUSE_END.split(text))


def is_small_talk(message: str) -> bool:
    """Whether a message only greets or thanks."""
    return bool(_FORMULA.search(message)) and not read_words(_FORMULA.sub(" ", message)).stated


def _is_courtesy(clause: str, asked: frozenset[str]) -> bool:
    """Whether a clause states nothing, or is a polite formula.

    A formula may have the question's words and one more, as "Hi Maria" has. It may not have a verb that
    asserts something of them, as "Glad it is free" has.
    """
    rest, formulas = _FORMULA.subn(" ", clause)
    words = read_words(rest)
    if words.negates or not words.numbers <= asked:
        return False
    asserts = VERB.search(_CONDITION.split(clause)[0])
    allowed = 3 if _SENTIMENT.match(clause) else 1 if formulas else -1
    return not words.stated or (len(words.stated - asked) <= allowed and not asserts)
