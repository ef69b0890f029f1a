"""Reads the short values of a user's row: its gold, its labels, and a log's score and verdict."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from harness.data.own.messages import read_message
from harness.data.own.printed import parse_printed
from harness.data.readers import Row
from harness.text import normalize

# SQuAD's "text", and TriviaQA's "value" and "aliases".
_GOLD_KEYS = ("text", "value", "answer", "answers", "aliases")
# What spreadsheets write for TRUE and FALSE in each language, and the words for yes and no.
_TRUE = (
    "true wahr vrai verdadero verdadeiro vero waar sant sand sann tosi prawda pravda igaz DOĞRU истина "
    "ΑΛΗΘΕΣ yes ja oui sí si sì sim tak да 是 1 1.0 1,0"
).casefold()
_FALSE = (
    "false falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis YANLIŞ ложь ΨΕΥΔΕΣ "
    "no nein non não nee nej nie нет 否 0 0.0 0,0"
).casefold()
# What programs and spreadsheets write in a cell that has no value.
MISSING = ("", "none", "null", "nan", "na", "n/a", "#n/a", "<na>")
_LABELS = {
    **dict.fromkeys([*_TRUE.split(), "supportive"], True),
    **dict.fromkeys([*_FALSE.split(), "conflicting", "misleading"], False),
    **dict.fromkeys(MISSING),
}
_UNREAD_LIST = re.compile(r"""\s*(\[[\s\[{]*['"\u2018\u201c]|\{.*array\()""", re.DOTALL)

_YES = f"{_TRUE} t y +1 👍 thumbsup thumbup up upvote like liked positive good helpful correct right pass"
_NO = (
    f"{_FALSE} f n -1 -1.0 👎 thumbsdown thumbdown down downvote dislike disliked negative bad "
    "unhelpful nothelpful incorrect wrong fail"
)
VERDICTS = {
    **dict.fromkeys(_YES.split(), True),
    **dict.fromkeys(_NO.split(), False),
    **dict.fromkeys(MISSING),
}
# Spacing, the colons of :thumbsup:, and an emoji's skin tone and style.
_DECORATION = re.compile(r"[\s_:\U0001f3fb-\U0001f3ff\ufe0f]|(?<=[a-z])-")
# In 1,234 the comma may part thousands or decimals.
_AMBIGUOUS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


def require_text(row: Row, column: str, value: object) -> str:
    """Converts a value of the column to text, and refuses an empty one."""
    if not (text := row.as_text(value, column)):
        raise row.error(f'the column "{column}" is empty')
    return text


def read_gold(row: Row, column: str) -> tuple[str, ...]:
    """Returns the gold's aliases. An empty list means that there is no answer; an empty cell is an error."""
    found = _list_aliases(row.cell(column), row, column)
    if not (texts := _deduplicate(found, row, column)) and found:
        raise row.error(f'the column "{column}" is empty')
    return texts


def has_gold(row: Row, column: str) -> bool:
    """Tells whether the row gives gold, which may be the empty list of a question with no answer."""
    found = _list_aliases(row.values.get(column), row, column)
    return not found or bool(_deduplicate(found, row, column))


def read_aliases(row: Row, column: str) -> tuple[str, ...]:
    """Returns the aliases in a column that may be empty or missing."""
    return _deduplicate(_list_aliases(row.values.get(column), row, column), row, column)


def read_label(row: Row, column: str) -> bool | None:
    """Tells whether the context is true, or returns None where the row does not say."""
    word = row.as_text(row.values.get(column), column)
    if word.casefold() not in _LABELS:
        raise row.error(f'the column "{column}" holds "{word[:40]}", not true or false')
    return _LABELS[word.casefold()]


def read_condition(row: Row, column: str) -> str:
    """Returns the name of the row's condition. A spreadsheet saves the name "true" as TRUE."""
    name = row.as_text(row.values.get(column), column) or "unnamed"
    return name.lower() if name.lower() in ("true", "false") else name


def _list_aliases(written: object, row: Row, column: str) -> list[Any]:
    value = parse_printed(written)
    if isinstance(value, str) and _UNREAD_LIST.match(value):
        raise row.error(f'the column "{column}" opens a list that cannot be read; write ["Paris", "Lutetia"]')
    if isinstance(value, dict) and isinstance(written, str) and not _find_gold_fields(value):
        return [written]  # The answer is itself a piece of JSON.
    return list(_flatten(value, row, column))


def _flatten(value: object, row: Row, column: str) -> Iterator[Any]:
    if isinstance(value, dict):
        if not (fields := _find_gold_fields(value)):
            raise row.error(f'the column "{column}" holds an object with no "text", "value" or "aliases"')
        for field in fields:
            yield from _flatten(field, row, column)
    elif isinstance(value, list):
        if len(value) > 1 and any(isinstance(item, list) for item in value):
            raise row.error(
                f'the column "{column}" holds several lists, which are the parts of an answer and not its '
                "aliases; write the whole answer as one text"
            )
        for item in value:
            yield from _flatten(item, row, column)
    else:
        yield value


def _find_gold_fields(answer: dict[str, Any]) -> list[Any]:
    fields = {key.casefold(): value for key, value in answer.items()}
    return [fields[key] for key in _GOLD_KEYS if key in fields]


def _deduplicate(values: list[Any], row: Row, column: str) -> tuple[str, ...]:
    texts = (row.as_text(value, column) for value in values)
    return tuple(dict.fromkeys(normalize("NFC", text) for text in texts if text))


def read_logged(row: Row, names: Mapping[str, str]) -> dict[str, Any]:
    """Returns the fields that a log adds to an `Instance`. `names` gives the column of each role."""
    fields: dict[str, Any] = {}
    if "response" in names:
        fields["response"] = read_message(row, names["response"], "response")
    if "confidence" in names:
        fields["confidence"] = _read_confidence(row, names["confidence"])
    if "correct" in names:
        fields["correct"] = read_correct(row, names["correct"])
    return fields


def read_verdict(row: Row, column: str) -> str:
    """Returns the word in the column in lower case, without spaces, colons or an emoji's style."""
    return _DECORATION.sub("", row.as_text(row.values.get(column), column).casefold())


def read_correct(row: Row, column: str) -> bool | None:
    """Tells whether the response is right, or returns None where the row does not say."""
    if (word := read_verdict(row, column)) not in VERDICTS:
        raise row.error(
            f'the column "{column}" holds "{row.text(column)[:40]}", not true or false, 1 or 0, yes or no, '
            "or a thumb up or down (--columns correct= leaves the column out)"
        )
    return VERDICTS[word]


def _read_confidence(row: Row, column: str) -> float | None:
    if (text := row.as_text(row.values.get(column), column)).casefold() in MISSING:
        return None
    if _AMBIGUOUS.fullmatch(text):
        raise row.error(
            f'the column "{column}" holds "{text}", whose comma could mark either thousands or decimals; '
            "write it without a comma"
        )
    try:
        number = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise row.error(
            f'the column "{column}" holds "{text[:40]}", not a finite number '
            "(--columns confidence= leaves the column out)"
        )
    return number
