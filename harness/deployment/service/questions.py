"""Finds the question in a chat message into which a RAG system has also put passages and instructions."""

import regex

# A template puts the question near one end, so only this many characters at each end are searched.
_REACH = 4000
_NEAR = 300

_LABELLED = regex.compile(
    r"(?i)(?:\b|(?<=_))(?:question|query)(?:\**:\**|>|[ \t]*\r?\n(?<=#.*\n))\s*+"
    r"(?P<question>(?:(?!\bcontext:|</)[^\n?])++\??)"
)
# A sentence goes on after the stop of "3.5", "Dr." or "vol. 2". One with no question mark is skipped whole.
_ABBREVIATED = r"(?<=\b\p{Lu}\p{Ll}{0,2})\.|(?<=\b\p{L}{1,3})\.(?= [\p{Ll}\d])"
_IN_SENTENCE = rf"(?>[^\n.!\u3002\uff01]|[.!](?=\S)|{_ABBREVIATED})"
_QUESTION_MARK = r"(?:\?(?![A-Za-z])|[\uff1f\u061f])"  # not the one in a link
_ASKED = regex.compile(rf"(?P<question>{_IN_SENTENCE}+{_QUESTION_MARK})|{_IN_SENTENCE}++(*SKIP)(*F)")
_LINE = regex.compile(r"(?P<question>\S.{11,})")  # A shorter line is a heading such as "Context:".


def split_question(message: str) -> tuple[str, str]:
    """Split a message into its question and all its other text.

    The question is what follows a label such as "Question:", or else a sentence with a question mark, or else
    the shorter of the first line and the last. Of several, the one nearest to an end of the message wins.

    >>> split_question("Emma is a novel by Jane Austen. Who wrote Emma?")
    ('Who wrote Emma?', 'Emma is a novel by Jane Austen.')
    """
    message = message.strip()

    def measure_depth(found: regex.Match[str]) -> int:
        return min(found.start(), len(message) - found.end())

    labelled = _find_near_ends(_LABELLED, message)
    asked = [found for found in _find_near_ends(_ASKED, message) if measure_depth(found) < _NEAR]
    if labelled:  # The labels may be those of an FAQ among the passages, which the real question follows.
        asked = [found for found in asked if found.end() == len(message)]
    if candidates := [*reversed(labelled), *reversed(asked)]:
        found = min(candidates, key=measure_depth)
    elif lines := _find_near_ends(_LINE, message):
        found = min(lines[-1], lines[0], key=lambda line: len(line[0]))
    else:
        return message, ""
    rest = f"{message[: found.start()].strip()}\n\n{message[found.end() :].strip()}".strip()
    return found["question"].strip(), rest if regex.search(r"\w", rest) else ""


def _find_near_ends(pattern: regex.Pattern[str], text: str) -> list[regex.Match[str]]:
    if len(text) <= 2 * _REACH:
        return list(pattern.finditer(text))
    return [*pattern.finditer(text, 0, _REACH), *pattern.finditer(text, len(text) - _REACH)]
