"""Decides which column of a user's file has which role: by its usual name, or as `--columns` says."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from harness.config import Labelling
from harness.data.labels import advise_labelling
from harness.data.own.contexts import read_passages
from harness.data.own.messages import drop_closing_words, has_turn
from harness.data.own.nested import Keys, are_objects, follow, follow_each, locate
from harness.data.own.printed import is_encoded, parse_printed, unquote
from harness.data.own.values import MISSING
from harness.data.readers import BadRow, Row
from harness.data.readers.table import simplify_name
from harness.errors import HarnessError, Lacking, some, unknown

log = logging.getLogger(__name__)

_WORDS_FOR_GOLD = "gold golden ground_truth truth gt expected reference ideal true correct"
_GOLD_NAMES = " ".join(
    f"{word}_{noun}"
    for word in _WORDS_FOR_GOLD.split()
    for noun in ("answer", "answers", "output", "response")
    if (word, noun) != ("correct", "response")
)

# The first name found wins. "answer" comes late because RAGAS keeps the system's own answer there.
_USUAL_NAMES = {
    "id": "id qid question_id query_id _id",
    "question": "question query user_input input questions prompt query_str",
    "context": "context contexts ctxs retrieved_contexts retrieval_context retrieval_result "
    "output.retrieval_result ck_text passage passages document documents docs evidence positive_ctxs "
    "source_nodes response.source_nodes source_documents retrieved_context retrieved_documents "
    "retrieved_docs retrieved_passages reference_contexts paragraphs entity_pages search_results "
    "metadata.context metadata.contexts metadata_context metadata_contexts",
    "true": "true_context correct_doc true",
    "misleading": "misleading_context wrong_doc misleading",
    "response": "response actual_output prediction generated_answer model_answer model_response llm_response "
    "system_answer predicted_answer completion answer",
    "correct": "correct is_correct response_correct thumbs thumb thumbs_up feedback user_feedback",
    "confidence": "confidence confidence_score",
    "answers": "golden_answers gold_answers gold_answer gold ground_truth ground_truths answers reference "
    "references reference_answer expected_answer expected_output correct_answer possible_answers "
    f"{_GOLD_NAMES} truth truths gt golden expected ideal answer target targets answers.text answer.aliases",
    "misleading_answers": "misleading_answers misleading_answer wrong_answer ck_target_answer",
    "context_true": "context_true ck_relation",
    "condition": "condition",
}

# In `--columns`, this names the key of the list that holds the records.
RECORDS = "records"

# These are read only from a log, so that a bad value in them cannot stop a run that does not need them.
_OF_RESPONSES = frozenset({"response", "correct", "confidence"})
_LABELS = frozenset({"answers", "misleading_answers", "context_true", "correct", "condition"})

# The roles that make an instance, and whether its passage is then true.
CONTEXTS = {"context": None, "true": True, "misleading": False}

# Columns that the log of a running system has, and a data set has not.
_OF_A_LOG = re.compile(
    r"^(contexts|model|llm|user|rating|correct|iscorrect)$|retriev|source(node|doc)|latency|timestamp|createdat"
    r"|feedback|thumb|confidence|(session|trace|request|conversation|user|run)id|modelname|tokens$"
)

Choices = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Column:
    """A column has a role, and keys that lead to it. It is `encoded` if all its cells are JSON strings."""

    role: str
    keys: Keys
    encoded: bool = False

    @property
    def name(self) -> str:
        return ".".join(self.keys)


def parse_columns(columns: str | None) -> Choices:
    """Returns the (role, column) pairs of `--columns question=prompt,answers=gold`."""
    choices: list[tuple[str, str]] = []
    for item in re.split(r",(?=\s*\w+\s*=)", columns) if columns else ():
        role, equals, name = (part.strip() for part in item.partition("="))
        if not equals:
            raise HarnessError(
                f'--columns cannot read "{item}".\nWrite role=column pairs, as in question=q,answers=gold.'
            )
        if role not in (*_USUAL_NAMES, RECORDS):
            raise unknown("--columns role", role, (*_USUAL_NAMES, RECORDS))
        if any(role == r and (role not in CONTEXTS or name == n) for r, n in choices):
            raise HarnessError(f"--columns gives {role} twice.\nOnly contexts may come from several columns.")
        choices.append((role, name))
    return choices


def list_expected_names(choices: Choices, responses: bool) -> list[str]:
    """Lists every name that marks a row as the header."""
    usual = (names for role, names in _USUAL_NAMES.items() if responses or role not in _OF_RESPONSES)
    named = [name for _, name in choices]
    return [
        *" ".join(usual).split(),
        *(name for name in named if name),
        *(n.partition(".")[0] for n in named if "." in n),
    ]


def list_label_names(choices: Choices) -> set[str]:
    """Lists the simplified names of the columns that could hold a log's labels."""
    named = [name.partition(".")[0] for role, name in choices if role in ("correct", "answers")]
    usual = f"{_USUAL_NAMES['correct']} {_USUAL_NAMES['answers']}".split()
    return set(map(simplify_name, named or usual)) - {"answer"}  # which in a log is the response


def find_columns(
    rows: Sequence[Row], choices: Choices, file: str, responses: bool, labels: Labelling
) -> list[Column]:
    """Finds the columns that are to be read. A question and a context must always be there."""
    if {"key", "draw", "correct"} <= set(map(simplify_name, _list_names(rows))):
        raise HarnessError(
            f"{file} is a sheet that `label` wrote, and holds only a part of the log.\n"
            "Give fit the log as --task, and this sheet as --labels."
        )
    listed = _describe_columns(rows)
    found = [
        Column(role, require_column(name, rows, file)) for role, name in choices if name and role != RECORDS
    ]
    unread = {*(() if responses else _OF_RESPONSES), *(_LABELS if labels == "ignored" else ())}
    settled = unread | {role for role, _ in choices}
    if any(column.role in CONTEXTS for column in found):
        settled |= CONTEXTS.keys()
    for role in _USUAL_NAMES:
        if role not in settled:
            found += _recognise(role, rows, found, file)
    for side in ("question", "response"):
        if side not in settled | {column.role for column in found}:
            chats = (key for row in rows for key, cell in row.values.items() if has_turn(cell, side))
            found += [Column(side, (key,)) for key in islice(chats, 1)]
    found = [column for column in found if column.role not in unread]
    roles = {"context" if column.role in CONTEXTS else column.role for column in found}
    needed = ["question", "context", *(["response"] if responses else [])]
    if labels in ("reviewed", "required") and "correct" not in roles:
        needed.append("answers")
    if missing := [role for role in needed if role not in roles]:
        flag = f"Pass --columns {','.join(f'{role}=COLUMN' for role in missing)}."
        fix = flag if len(_find_unused(rows, found)) >= len(missing) else "Add what is missing to the file."
        if "question" in missing and (lists := [key for key, v in rows[0].values.items() if are_objects(v)]):
            fix += f" If the rows are in a list, name it, as in --columns {RECORDS}={lists[0]}."
        if "response" in missing:
            fix += " If the file is not a log, give a --method that writes its own answer."
        if responses and missing == ["answers"]:
            name = next(column.name for column in found if column.role == "response")
            raise Lacking(
                f'{file} has nothing that says whether the responses in "{name}" are right.\n'
                f"{listed} Add gold or verdicts, or pass --columns answers=COLUMN or correct=COLUMN.\n"
                + advise_labelling(file)
            )
        raise Lacking(f"{file} has no column for the {' or the '.join(missing)}.\n{listed} {fix}")
    return [replace(column, encoded=_is_all_encoded(column, rows)) for column in found]


def require_column(name: str, rows: Sequence[Row], file: str) -> Keys:
    """Returns the keys that lead to a column that `--columns` names. A missing column is an error."""
    if not (keys := locate(name, rows)):
        raise HarnessError(f'{file} has no column "{name}".\n{_describe_columns(rows)} Correct --columns.')
    return keys


def find_logged_answer(rows: Sequence[Row], columns: Sequence[Column]) -> str | None:
    """Returns the gold's column if it is called "answer" in what looks like a log with no other reply."""
    names = set(map(simplify_name, _list_names(rows)))
    is_log = any(map(_OF_A_LOG.search, names)) and not names & {"response", "actualoutput", "prediction"}
    return next(
        (c.name for c in columns if is_log and c.role == "answers" and simplify_name(c.name) == "answer"),
        None,
    )


def select_columns(row: Row, columns: Sequence[Column]) -> Row:
    """Returns a row that has only these columns, each under its `name`."""
    values = {}
    asked = next((column.keys for column in columns if column.role == "question"), None)
    for column in columns:
        with suppress(LookupError):
            # A system that should reply with an object sometimes replies with plain text.
            cell = row.values[column.keys[0]]
            plain = column.role == "response" and _is_plain_text(cell)
            value = cell if plain else follow(row.values, column.keys)
            if column.role == "response" and column.keys == asked:
                value = drop_closing_words(value)
            elif column.name in values:
                continue
            values[column.name] = unquote(value) if column.encoded or is_encoded(value) else value
    return Row(row.line, values, row.where)


def _is_plain_text(cell: object) -> bool:
    return isinstance(text := parse_printed(cell), str) and text.strip().casefold() not in MISSING


def _is_all_encoded(column: Column, rows: Sequence[Row]) -> bool:
    """Tells whether every filled cell is a JSON string, and an escape shows that a program wrote them."""
    cells = [cell for cell in follow_each([row.values for row in rows], column.keys) if cell]
    return any(map(is_encoded, cells)) and all(unquote(cell) is not cell for cell in cells)


def _describe_columns(rows: Sequence[Row]) -> str:
    return f"Its columns are: {some(_list_names(rows), 20)}."


def _list_names(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row.values))


def _find_unused(rows: Sequence[Row], taken: Sequence[Column]) -> set[tuple[str, ...]]:
    """Returns the columns with no role, and the keys of the objects in them."""
    used = {column.keys for column in taken}
    outer = [
        (key, parse_printed(value)) for row in rows for key, value in row.values.items() if (key,) not in used
    ]
    inner = {(key, name) for key, value in outer if isinstance(value, dict) for name in value}
    return {(key,) for key, _ in outer} | inner


def _recognise(role: str, rows: Sequence[Row], taken: Sequence[Column], file: str) -> list[Column]:
    located = dict.fromkeys(locate(name, rows) for name in _USUAL_NAMES[role].split())
    fits = [Column(role, keys) for keys in located if keys and all(keys != c.keys for c in taken)]
    fits = [column for column in fits if len(column.keys) == 1 or column.keys[:1] not in located]
    if role == "context" and len(fits) > 1:
        fits = [column for column in fits if _count_words(column, rows)] or fits
    if role != "context" and role in CONTEXTS:
        # Beside a context, a column called "true" or "misleading" may hold a label or a short answer.
        words = max((_count_words(column, rows) for column in taken if column.role in CONTEXTS), default=0)
        fits = [c for c in fits if simplify_name(c.name) != role or 2 * _count_words(c, rows) > words]
    if others := some([f'"{column.name}"' for column in fits[1:]]):
        log.warning('%s: "%s" is read as the %s, not %s; see --columns', file, fits[0].name, role, others)
    return fits[:1]


def _count_words(column: Column, rows: Sequence[Row]) -> int:
    """Counts the words that the column has when it is read as a context."""
    words = 0
    for row in rows:
        with suppress(BadRow):
            words += sum(
                len(text.split()) for text in read_passages(select_columns(row, [column]), column.name)
            )
    return words
