"""Reads what `serve --record` wrote: a line for each decision, and one for each thumb that came later."""

import json
import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from harness.core.query import Query
from harness.data.readers import limits, open_bytes
from harness.errors import HarnessError, some
from harness.plugins.task import Instance, is_finite, is_text

log = logging.getLogger(__name__)

_FORMAT = 1
# The first lines may be torn.
_SURVEYED = 20

# The confidence that a gate, named by its identity, gave a query.
Judged = dict[tuple[str, Query], float]


def is_record(path: Path) -> bool:
    return any(entry for _, entry in islice(_read_entries(path), _SURVEYED))


def read_record(path: Path, task: str) -> tuple[list[Instance], Judged, int]:
    """Returns the decisions with their last thumbs, the gates' confidences, and the number of torn lines."""
    instances: dict[str, Instance] = {}
    judged: Judged = {}
    thumbs, torn = {}, []
    for number, entry in _read_entries(path):
        if number > limits.MAX_ROWS:
            raise limits.report_too_many_rows(path.name)
        if entry and entry["record"] > _FORMAT:
            raise HarnessError(
                f"{path.name} is in format {entry['record']}, from a newer release.\nUpgrade saber-harness."
            )
        if isinstance(entry.get("feedback"), bool):
            thumbs[entry["id"]] = entry["feedback"]
        elif instance := _make_instance(entry, task):
            instances[instance.id] = instance  # Copies that were joined hold some decisions twice.
            if is_finite(confidence := entry.get("gate_confidence", -1)) and 0 <= confidence <= 1:
                judged[str(entry["gate"]), instance.query] = confidence
        else:
            torn.append(str(number))
    if torn:
        log.warning("%s: incomplete lines left out: %s (line %s)", path.name, f"{len(torn):,}", some(torn))
    if strays := len(thumbs.keys() - instances.keys()):
        log.warning(
            "%s: thumbs left out because their decision is not in the file: %s", path.name, f"{strays:,}"
        )
    for id in thumbs.keys() & instances.keys():
        instances[id] = replace(instances[id], correct=thumbs[id], label="volunteered")
    return list(instances.values()), judged, len(torn)


def _read_entries(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields each line's number and its entry, which is empty if the line is no entry of a record."""
    with open_bytes(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(limits.MAX_ROW_CHARS), b""), 1):
            if line.strip():
                yield number, _parse_entry(line) if b'"record"' in line else {}


def _parse_entry(line: bytes) -> dict[str, Any]:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    match entry:
        case {"record": int(), "id": str(), "time": _}:
            is_entry = "gate" in entry or ("feedback" in entry and "question" not in entry)
            return dict(entry) if is_entry else {}
    return {}


def _make_instance(entry: dict[str, Any], task: str) -> Instance | None:
    """The texts stay exactly as the gate got them, whatever they look like."""
    question, passages, response, own = (
        entry.get(k) for k in ("question", "context", "response", "confidence")
    )
    if not (isinstance(passages, list) and all(map(is_text, (question, response, *passages)))):
        return None
    logged: dict[str, Any] = {"response": response, "confidence": float(own or 0) if is_finite(own) else None}
    return Instance(entry["id"], str(question), passages, (), task=task, label=None, **logged)
