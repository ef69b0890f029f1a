"""Reads files of records as people save them. A file's content decides which format it is read as."""

import gzip
import re
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from harness.data.readers import limits
from harness.data.readers.delimited import read_delimited
from harness.data.readers.json_text import read_json
from harness.data.readers.parquet import read_parquet
from harness.data.readers.row import BadRow, Row
from harness.data.readers.text import decode
from harness.data.readers.workbook import read_workbook
from harness.errors import HarnessError, first_line

__all__ = ["BadRow", "Row", "open_bytes", "read_rows"]

_JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
_JSON_START = re.compile(r'\ufeff?\s*(\[\s*)?\{\s*"')


def read_rows(
    path: str | Path,
    *,
    expected: Collection[str] = (),
    on_bad_row: Callable[[BadRow], None] | None = None,
    max_bytes: int = limits.MAX_BYTES,
    encoding: str | None = None,
    unwrap: bool = True,
) -> Iterator[Row]:
    """Yields each record of a JSON Lines, JSON, CSV, TSV, Parquet or xlsx file, gzipped or not.

    `expected` column names help to find a table's header, or the records in a JSON object. Without `unwrap`,
    such an object is given whole. A row that cannot be read raises `BadRow`, unless `on_bad_row` takes it.
    `encoding`, such as "cp1252", is for text that is not Unicode.
    """
    path = Path(path).expanduser()
    with open_bytes(path, max_bytes) as file:
        for number, row in enumerate(_read_by_format(file, path, expected, max_bytes, encoding, unwrap), 1):
            if number > limits.MAX_ROWS:
                raise limits.report_too_many_rows(path.name)
            if isinstance(row, Row):
                yield row
            elif on_bad_row:
                on_bad_row(row)
            else:
                raise row


@contextmanager
def open_bytes(path: Path, max_bytes: int = limits.MAX_BYTES) -> Iterator[IO[bytes]]:
    """Opens a file, gzipped or not. A fault in reading it becomes a `HarnessError`."""
    try:
        with ExitStack() as stack:
            yield _open_uncompressed(path, max_bytes, stack)
    except UnicodeError as error:  # Such as UTF-16 that lacks its byte-order mark.
        raise HarnessError(f"cannot decode {path}: {first_line(error)}.\nName another --encoding.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise HarnessError(f"{path} is cut off or damaged: {first_line(error)}.\nCopy it again.") from error
    except OSError as error:
        cause = error.strerror or first_line(error)
        raise HarnessError(f"cannot read {path}: {cause}.\nGive the path of a readable file.") from error


def _open_uncompressed(path: Path, max_bytes: int, stack: ExitStack) -> IO[bytes]:
    """Opens the file, through gzip if it is gzipped, and refuses it if it holds more than `max_bytes`."""
    file = stack.enter_context(path.open("rb"))
    if path.stat().st_size > max_bytes:
        raise limits.report_too_large(path.name, max_bytes)
    if not file.peek(2).startswith(b"\x1f\x8b"):
        return file
    unzipped = stack.enter_context(gzip.GzipFile(fileobj=file))
    while unzipped.read(2**20):
        if unzipped.tell() > max_bytes:
            raise limits.report_too_large(path.name, max_bytes)
    unzipped.seek(0)
    return cast(IO[bytes], unzipped)


def _read_by_format(
    file: IO[bytes], path: Path, expected: Collection[str], max_bytes: int, encoding: str | None, unwrap: bool
) -> Iterator[Row | BadRow]:
    magic = file.read(4)
    file.seek(0)
    if magic == b"PAR1":
        return read_parquet(file, path.name, max_bytes)
    if magic == b"PK\x03\x04":
        return read_workbook(file, path.name, expected, max_bytes)
    if magic == b"\xd0\xcf\x11\xe0":
        raise HarnessError(
            f"{path.name} is not a text file, but an old or locked workbook.\nSave it as xlsx."
        )
    text = decode(file, path.name, encoding)
    is_json = _JSON_NAME.search(path.name) or _JSON_START.match(text.read(1000))
    text.seek(0)
    if is_json:
        return read_json(text, path.name, expected if unwrap else None)
    return read_delimited(text, path.name, expected)
