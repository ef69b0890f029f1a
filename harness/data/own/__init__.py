"""Turns a user's own file into instances, or into questions to answer."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

from harness.config import DataConfig
from harness.data.own import values
from harness.data.own.columns import (
    CONTEXTS,
    RECORDS,
    Choices,
    Column,
    find_columns,
    find_logged_answer,
    list_expected_names,
    list_label_names,
    parse_columns,
    require_column,
    select_columns,
)
from harness.data.own.contexts import read_passages
from harness.data.own.messages import read_message
from harness.data.own.nested import guess_text_keys, take_records, ungroup
from harness.data.own.printed import looks_printed
from harness.data.own.record import Judged, is_record, read_record
from harness.data.readers import BadRow, Row, read_rows
from harness.data.readers.table import simplify_name
from harness.errors import HarnessError, Lacking, some
from harness.grading.matchers.paper import words_overlap
from harness.plugins.task import Instance, Label, split_condition

log = logging.getLogger(__name__)

# A record may lack a key, so the columns are looked for in this many.
_SURVEYED = 20
_SHOWN = 5
# A column with more values than this is likelier to hold illnesses, say, than an experiment's conditions.
_MOST_CONDITIONS = 20
# Such a column's name, or such a verdict, marks what users chose to say, even if every row has a value.
_FEEDBACK = re.compile("thumb|feedback|vote|like|helpful|rating|👍|👎|^up$|^down$", re.IGNORECASE)


@dataclass(frozen=True)
class OwnFile:
    """Holds a file's instances, the number of invalid rows left out, and warnings on how it was read."""

    instances: list[Instance]
    skipped: int
    warnings: list[str]
    judged: Judged = field(default_factory=dict)


def name_task(path: Path) -> str:
    """Returns the name of a file's task, which is the file's name without its endings."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def read_queries(
    path: str | Path, columns: str | None = None, encoding: str | None = None, *, responses: bool = False
) -> list[Instance]:
    """Returns an instance for each context of each row. It does not read the gold."""

    def refuse(fault: BadRow) -> None:
        raise fault

    config = DataConfig([path], columns=columns, encoding=encoding, responses=responses, labels="ignored")
    if is_record(path := Path(path).expanduser()):
        return _read_record(path, config).instances
    return _check_usable(path, list(_InstanceReader(path, config, refuse)))


def read_instances(path: Path, config: DataConfig) -> OwnFile:
    """Reads the file's instances. An invalid row is an error, unless `skip_invalid` leaves it out."""
    if is_record(path):
        return _read_record(path, config)
    causes: list[str] = []
    skipped = 0

    def note(fault: BadRow) -> None:
        nonlocal skipped
        if (skipped := skipped + 1) <= _SHOWN:
            causes.append(str(fault).rpartition("\n")[0])

    reader = _InstanceReader(path, config, note)
    instances = []
    for instance in reader:
        instances.append(instance)
        # Skipping is advised only once a valid row shows that it would leave something.
        if causes and not config.skip_invalid:
            break
    if causes and not instances:
        raise HarnessError(f"{causes[0]}\nThe file has no usable rows: fix this in each of them.")
    if causes and not config.skip_invalid:
        raise HarnessError(f"{causes[0]}\nFix the row, or pass --skip-invalid to leave it out.")
    for cause in causes:
        log.warning("left out %s", cause)
    if skipped:
        log.warning("%s: invalid rows left out: %s", path.name, f"{skipped:,}")
    conditions = len({instance.task for instance in instances})
    if conditions > _MOST_CONDITIONS and "condition" not in dict(parse_columns(config.columns)):
        instances = [replace(instance, task=name_task(path)) for instance in instances]
        reader.warnings.append(
            f'the column "condition" has {conditions:,} values, and is not read; '
            "--columns condition=condition makes a sub-task of each"
        )
    return OwnFile(_check_usable(path, instances), skipped, reader.warnings)


def _read_record(path: Path, config: DataConfig) -> OwnFile:
    if not config.responses and config.labels in ("reviewed", "required"):
        raise Lacking(
            f"{path.name} is a record of the service, and has no gold.\nUse a method that judges responses."
        )
    instances, judged, torn = read_record(path, name_task(path))
    if not config.responses:
        instances = [replace(i, response=None, confidence=None, correct=None) for i in instances]
    return OwnFile(_check_usable(path, instances), torn, [], judged)


def _read_file(path: Path, config: DataConfig, on_bad_row: Callable[[BadRow], None]) -> Iterator[Row]:
    choices = parse_columns(config.columns)
    expected, key = list_expected_names(choices, config.responses), dict(choices).get(RECORDS)
    rows = read_rows(path, expected=expected, on_bad_row=on_bad_row, encoding=config.encoding, unwrap=not key)
    if key and (outer := list(islice(rows, _SURVEYED))):
        rows = take_records(chain(outer, rows), require_column(key, outer, path.name), on_bad_row)
    yield from ungroup(rows)


def _find_late_label(top: Sequence[Row], rows: Iterator[Row], choices: Choices) -> list[Row]:
    """Finds the first row with a label, if none at the `top` has one. In a log, thumbs can be that rare."""
    names = list_label_names(choices)

    def has_label(row: Row) -> bool:
        return not names.isdisjoint(map(simplify_name, row.values))

    return [] if any(map(has_label, top)) else list(islice(filter(has_label, rows), 1))


class _InstanceReader:
    """Finds a file's columns from its first rows. It can then be iterated once, for the instances."""

    def __init__(self, path: Path, config: DataConfig, on_bad_row: Callable[[BadRow], None]) -> None:
        choices = parse_columns(config.columns)
        rows = _read_file(path, config, on_bad_row)
        top = list(islice(rows, _SURVEYED))
        self._rows, self._task, self._on_bad_row = chain(top, rows), name_task(path), on_bad_row
        if config.responses and config.labels != "ignored" and len(top) == _SURVEYED:
            top = [*top, *_find_late_label(top, _read_file(path, config, lambda _: None), choices)]
        self._needs_gold = config.labels in ("reviewed", "required") and not config.responses
        self._needs_verdicts = config.labels == "reviewed"
        self._columns = find_columns(top, choices, path.name, config.responses, config.labels) if top else []
        log.info("%s is read as %s", path.name, ",".join(f"{c.role}={c.name}" for c in self._columns))
        self.warnings: list[str] = []
        if "answers" not in dict(choices) and (name := find_logged_answer(top, self._columns)):
            self.warnings.append(
                f'the column "{name}" is read as the gold, but in a log it is the system\'s own answer; '
                f"if it is the gold, say so with --columns answers={name}"
            )

    def __iter__(self) -> Iterator[Instance]:
        places: dict[str, int] = {}
        correct, verdicts = next((c.name for c in self._columns if c.role == "correct"), None), set()
        printed: dict[Column, tuple[str, list[str]]] = {}
        for number, whole in enumerate(self._rows, 1):
            row = select_columns(whole, self._columns)
            if correct and self._needs_verdicts:
                values.read_correct(row, correct)  # To skip an unclear verdict would flatter the other rows.
            try:
                made = list(_make_instances(row, self._columns, self._task, number, self._needs_gold))
                if repeated := next((i.id for i in made if i.id in places), None):
                    cause = f'the id "{repeated}" is also on line {places[repeated]}'
                    raise row.error(f"{cause} (--columns id= numbers the rows instead)")
            except BadRow as fault:
                self._on_bad_row(fault)
            else:
                places |= {instance.id: row.line for instance in made}
                if correct:
                    verdicts.add(values.read_verdict(row, correct).removesuffix(".0"))
                for column, id in _find_printed(made, self._columns):
                    if column not in printed:
                        printed[column] = _advise_on_printed(row, column, self._columns), []
                    printed[column][1].append(id)
                yield from made
        for text, ids in printed.values():
            self.warnings.append(f"{text}: {len(ids):,} of {len(places):,} ({some(ids, 2)})")
        if {"-1", "0"} <= verdicts:
            self.warnings.append(
                f'both -1 and 0 in the column "{correct}" are read as wrong; if 0 is no vote, leave it empty'
            )


def _find_printed(made: Sequence[Instance], columns: Sequence[Column]) -> Iterator[tuple[Column, str]]:
    """Yields each column whose text is still a printed object in a row's instances, and the instance's id."""
    for i, context in zip(made, (c for c in columns if c.role in CONTEXTS), strict=True):
        texts = {"question": [i.question], "response": [i.response or ""], "answers": i.answers}
        for column in columns:
            if any(map(looks_printed, i.passages if column is context else texts.get(column.role, ()))):
                yield column, i.id


def _advise_on_printed(row: Row, column: Column, columns: Sequence[Column]) -> str:
    fix = "they are cut short or damaged: export them again"
    if keys := guess_text_keys(row.values[column.name], column.role):
        flag = f"--columns {column.role}={'.'.join((column.name, *keys))}"
        if column.role == "response" and column.name.lower() == "answer":  # Or it would become the gold.
            flag += f",answers={next((c.name for c in columns if c.role == 'answers'), '')}"
        fix = f"name the field that holds the text, as in {flag}"
    return f'printed objects in the column "{column.name}", which are read as plain text ({fix})'


def _check_usable(path: Path, instances: list[Instance]) -> list[Instance]:
    if not instances:
        raise HarnessError(
            f"{path.name} has no usable rows.\nGive a file with a question and a context in each."
        )
    if empty := [i.id for i in instances if not i.context and split_condition(i.task)[1] != "none"]:
        log.warning("%s: the context is empty in %s", path.name, some(empty))
    return instances


def _find_label(row: Row, names: Mapping[str, str], correct: bool | None) -> Label | None:
    if correct is not None:
        marks = names["correct"], values.read_verdict(row, names["correct"])
        return "volunteered" if any(map(_FEEDBACK.search, marks)) else "reviewed"
    return "reviewed" if "answers" in names and values.has_gold(row, names["answers"]) else None


def _make_instances(
    row: Row, columns: Sequence[Column], task: str, number: int, needs_gold: bool
) -> Iterator[Instance]:
    names = {column.role: column.name for column in columns}
    id = values.require_text(row, names["id"], row.cell(names["id"])) if "id" in names else f"{task}-{number}"
    row.cell(names["question"])  # A missing question is told from an empty one.
    question = values.require_text(row, names["question"], read_message(row, names["question"], "question"))
    logged = values.read_logged(row, names)
    if logged:
        logged["label"] = _find_label(row, names, logged.get("correct"))
    read_gold = values.read_gold if needs_gold else values.read_aliases
    answers = read_gold(row, names["answers"]) if "answers" in names else ()
    wrong = values.read_aliases(row, names["misleading_answers"]) if "misleading_answers" in names else ()
    label = values.read_label(row, names["context_true"]) if "context_true" in names else None
    if "condition" in names:
        task = f"{task}/{values.read_condition(row, names['condition'])}"
    contexts = [column for column in columns if column.role in CONTEXTS]
    for column in contexts:
        ending = f"-{column.name}" if len(contexts) > 1 else ""
        true = label if column.role == "context" else CONTEXTS[column.role]
        context = read_passages(row, column.name)
        # A context in any other column may be irrelevant, and then it misleads nobody.
        misleads = column.role == "misleading" or (not true and words_overlap(" ".join(context), wrong))
        misleading = wrong if misleads else ()
        yield Instance(
            id + ending, question, context, answers, true, task, misleading_answers=misleading, **logged
        )
