"""`read_results` gives stored results as flat rows, for pandas or a spreadsheet."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from harness.plugins.task import split_condition
from harness.results.result import Result, Scores
from harness.results.store import read
from harness.scoring.outcomes import Mode
from harness.scoring.records import Record

FlatRow = dict[str, Any]


def read_results(folder: str | Path = "results", *, predictions: bool = False) -> list[FlatRow]:
    """Returns a row of scores for each stored result and sub-task: `pandas.DataFrame(read_results())`.

    With `predictions`, it returns a row for each result, instance and mode. All rows have the same keys, and
    each value is a number, a text, a truth value or None. A nested name is joined with dots: "options.alpha".
    """
    results = read(Path(folder).expanduser())
    rows = [row for result in results for row in (_list_predictions if predictions else _list_scores)(result)]
    blank = dict.fromkeys(key for row in rows for key in row)
    return [blank | row for row in rows]


def _list_scores(result: Result) -> Iterator[FlatRow]:
    about = _describe_run(result) | _flatten(
        {"cost": result.facts.cost.model_dump() if result.facts.cost else {}}
    )
    for scores in result.scores:
        yield _name_row(result, scores.task) | _flatten_scores(scores) | about


def _flatten_scores(scores: Scores) -> FlatRow:
    row: FlatRow = {"pooled": scores.pooled, "n": scores.n, "questions": scores.questions}
    row |= (scores.cells or {}).items()
    for metric, value in scores.metrics.items():
        low, high = scores.intervals.get(metric) or (None, None)
        row |= {metric: value, f"{metric}_low": low, f"{metric}_high": high}
    return row | _flatten({mode: conduct.model_dump() for mode, conduct in scores.modes.items()})


def _list_predictions(result: Result) -> Iterator[FlatRow]:
    about = _describe_run(result)
    for record in result.records:
        for mode in record.modes:
            yield flatten_prediction(result, record, mode) | about


def flatten_prediction(result: Result, record: Record, mode: Mode) -> FlatRow:
    """Returns one instance's answers, and the method's graded prediction in one mode."""
    paths = {"cell": record.cell, "pk_answer": record.pk_answer, "ck_answer": record.ck_answer}
    instance = {"id": record.id, "question_hash": record.question, **paths, "mode": mode}
    return _name_row(result, record.task) | instance | _flatten(asdict(record.modes[mode]))


def _name_row(result: Result, task: str) -> FlatRow:
    names = {"backbone": result.backbone, "method": result.method, "seed": result.settings.seed}
    return names | {"task": task, "condition": split_condition(task)[1] or None}


def _describe_run(result: Result) -> FlatRow:
    """Returns the settings, which tell a method's runs apart, and the file that holds the result."""
    settings = result.settings
    values = {name: getattr(settings, name) for name in type(settings).model_fields}
    if isinstance(settings.prompt, dict):
        values["prompt"] = settings.prompt.get("name")
    return _flatten({"control": result.facts.control, **values, "file": result.file.as_posix()})


def _flatten(values: Mapping[str, Any], prefix: str = "") -> FlatRow:
    """Joins the keys of nested objects with dots, and writes a list as JSON."""
    row: FlatRow = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            row |= _flatten(value, f"{prefix}{key}.")
        else:
            row[f"{prefix}{key}"] = (
                json.dumps(value, ensure_ascii=False) if isinstance(value, list | tuple) else value
            )
    return row
