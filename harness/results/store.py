"""Writes and reads results. Each is a JSON summary, with a JSON Lines file of predictions beside it.

Two files cannot be replaced at once. So new predictions first wait in a hidden file, named by their checksum.
Replacing the summary then changes the result, and a reader looks for that summary's hidden file first.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jsonlines
from pydantic import ConfigDict, TypeAdapter, ValidationError

from harness.errors import HarnessError, first_line, some
from harness.results.result import Result, list_versions
from harness.results.version_0_1 import check_and_upgrade
from harness.scoring.records import Record
from harness.storage import digest, locking, remove_partials, replacing, sanitize_name, unwritable

FORMAT = 1

_RECORDS = TypeAdapter(list[Record], config=ConfigDict(allow_inf_nan=False, defer_build=True))

log = logging.getLogger(__name__)


def write(result: Result, folder: Path) -> Path:
    """Stores a result, in place of any with the same settings, and returns the summary's path."""
    path, summary = folder / result.file, result.as_json()
    lines = [] if result.facts.summary_only else _RECORDS.dump_python(result.records, mode="json")
    checksum = {"summary": digest(summary), "predictions": digest(lines)}
    whole = {"format": FORMAT, **summary, "versions": list_versions(), "checksum": checksum}
    try:
        with locking(path.with_name(f".{path.stem}.lock")):
            try:
                with replacing(_locate_waiting(path, checksum)) as file:
                    jsonlines.Writer(file, dumps=json.dumps).write_all(lines)
                with replacing(path) as file:
                    file.write(json.dumps(whole, indent=1).encode() + b"\n")
            finally:
                _finish_write(path)
    except OSError as error:
        raise unwritable(path, error) from error
    _finish_killed_writes(folder)
    return path


def _locate_waiting(path: Path, checksum: Any) -> Path:
    """Returns the hidden file in which the predictions of the summary with this checksum wait."""
    return path.with_name(f".{path.stem}.{digest(checksum)[:16]}.waiting")


def _finish_write(path: Path) -> None:
    """Puts the summary's waiting predictions in their place, and removes those that belong to no summary."""
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        waiting = _locate_waiting(path, json.loads(path.read_bytes())["checksum"])
        if waiting.stat().st_size:
            waiting.replace(path.with_suffix(".jsonl"))
        else:
            path.with_suffix(".jsonl").unlink()
    for waiting in path.parent.glob(f".{path.stem}.*.waiting"):
        waiting.unlink()


def _finish_killed_writes(folder: Path) -> None:
    """Finishes each write whose lock file exists but is not held, which shows that its writer was killed."""
    for backbone in folder.glob("*/"):
        remove_partials(backbone)
        for lock in backbone.glob(f".*.{'[0-9a-f]' * 10}.lock"):
            with suppress(OSError), locking(lock, wait=False):
                _finish_write(backbone / f"{lock.stem[1:]}.json")


def read(folder: Path) -> list[Result]:
    """Reads every result under a folder. If any is damaged or was edited, the error names them all."""
    if not folder.is_dir():
        raise HarnessError(f"there is no folder {folder}.\nGive --results the folder that `run` wrote to.")
    if lone := [str(p) for p in sorted(folder.rglob("*.jsonl")) if not p.with_suffix(".json").exists()]:
        log.warning("left out predictions that have no summary, as after an interrupted run: %s", some(lone))
    results, faults = [], []
    for path in sorted(folder.rglob("*.json"), key=Path.as_posix):
        try:
            results.append(_read_result(path))
        except HarnessError as error:
            faults.append(str(error))
    if faults:
        raise HarnessError(
            f"cannot read {'; '.join(faults)}.\n"
            "Upgrade the harness for a newer format. Restore, remove or rerun a damaged result."
        )
    return results


def read_method(folder: Path, backbone: str, method: str) -> Iterator[Result]:
    """Reads one method's results on one backbone. It passes over damaged ones, which a new run replaces."""
    for path in sorted((folder / sanitize_name(backbone)).glob(f"{sanitize_name(method)}.*.json")):
        with suppress(HarnessError):
            if (result := _read_result(path)).method == method:
                yield result


def _read_result(path: Path) -> Result:
    """Reads one result, and starts again if a run replaces it in the meantime."""
    with _name_file_in_errors(path):
        while True:
            content = path.read_bytes()
            try:
                return _parse_result(path, content)
            except HarnessError:
                if path.read_bytes() == content:
                    raise


def _parse_result(path: Path, content: bytes) -> Result:
    with _name_file_in_errors(path):
        summary = json.loads(content)
        if not isinstance(summary, dict) or "format" not in summary:
            raise ValueError("it is not the summary of a result")
        if (stated := summary.pop("format")) != FORMAT:
            raise ValueError(f"its format is {stated}, and this version reads {FORMAT}")
        summary.pop("versions", None)
        checksum = summary.pop("checksum", None)
        result = Result.model_validate(summary)
        _verify(checksum, "summary", summary, result.as_json())
    if not result.facts.summary_only:
        with _name_file_in_errors(predictions := path.with_suffix(".jsonl")):
            try:
                text = _locate_waiting(path, checksum).read_bytes()
            except FileNotFoundError:
                text = predictions.read_bytes()
            lines = [_parse_line(line, n) for n, line in enumerate(text.splitlines(), 1)]
            records = _RECORDS.validate_python(lines)
            _verify(checksum, "predictions", lines, _RECORDS.dump_python(records, mode="json"))
        result = result.model_copy(update={"records": records})
    with _name_file_in_errors(path):
        return result if checksum else check_and_upgrade(result)


def _verify(checksum: Any, part: str, found: object, known: object) -> None:
    """Checks a part against its checksum, both as it was `found` and with only the `known` keys.

    An unknown key may be a later version's, which the checksum covers, or may have been added afterwards.
    """
    if checksum is None:
        return
    if not isinstance(checksum, dict) or not any(checksum.get(part) == digest(v) for v in (found, known)):
        raise ValueError("it has changed since it was written")


def _parse_line(line: bytes, number: int) -> Any:
    try:
        return json.loads(line)
    except ValueError as error:
        raise ValueError(f"line {number} is not JSON") from error


@contextmanager
def _name_file_in_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        first, *rest = fault["loc"]
        place = ".".join(map(str, [f"line {first + 1}" if isinstance(first, int) else first, *rest]))
        raise HarnessError(f"{path}: {place}: {fault['msg'].removeprefix('Value error, ')}") from error
    except (OSError, ValueError, RecursionError) as error:
        raise HarnessError(f"{path}: {getattr(error, 'strerror', None) or first_line(error)}") from error
