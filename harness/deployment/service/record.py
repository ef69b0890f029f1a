"""The record of `--record`: a file of JSON Lines, with a line for each decision and each thumb."""

import asyncio
import json
import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from harness.errors import HarnessError, Outage
from harness.storage import unwritable

FORMAT = 1
_BLOCK = 1 << 20
_DISK_SECONDS = 1  # A reply waits no longer than this for its row to be written.

log = logging.getLogger(__name__)


class Record:
    """Rows are only appended. The file is opened anew for each, so it may be moved away at any time.

    `count_loss` is called for each row that could not be written.
    """

    def __init__(self, path: str | Path, count_loss: Callable[[], None]) -> None:
        self._path, self._count_loss, self._failing = Path(path).expanduser(), count_loss, False
        self._writer, self._reader = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        start = b'{"record": '
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._open() as file:
                size = file.seek(0, os.SEEK_END)
                file.seek(0)
                lines = file.read(min(size, 100)).splitlines()
        except OSError as error:
            raise unwritable(self._path, error) from error
        if not all(start.startswith(line[: len(start)]) for line in lines):  # A line may be torn.
            raise HarnessError(f"{path} holds something other than a record.\nGive --record a new file.")

    async def add_decision(self, id: str, **fields: Any) -> None:
        """Append a decision. A disk that is full or slow does not stop the answer."""
        await asyncio.wait([self._start_writing(id, fields)], timeout=_DISK_SECONDS)

    async def add_thumb(self, id: str, feedback: bool) -> None:
        if not await self._start_writing(id, {"feedback": feedback}):
            raise Outage("the record cannot be written.\nTry again later.")

    async def holds(self, id: str) -> bool:
        """Tell whether a row has this id. The file itself is searched, so ids outlast a restart."""
        return await asyncio.wrap_future(self._reader.submit(self._search, _format_row(id)[:-1]))

    def _start_writing(self, id: str, fields: dict[str, Any]) -> asyncio.Future[bool]:
        line = _format_row(id, time=datetime.now(UTC).isoformat(timespec="milliseconds"), **fields)
        return asyncio.wrap_future(self._writer.submit(self._append, line + b"\n"))

    def _open(self) -> BinaryIO:
        """Open the file. A new one is readable by its owner alone, since it will hold customers' text."""
        return open(self._path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600))

    def _append(self, line: bytes) -> bool:
        try:
            with self._open() as file:
                if size := file.seek(0, os.SEEK_END):
                    file.seek(size - 1)
                    if file.read(1) != b"\n":  # A kill or a full disk tore the last line.
                        line = b"\n" + line
                file.write(line)
        except OSError as error:
            if not self._failing:
                log.warning("%s Until then, decisions are not recorded.", unwritable(self._path, error))
            self._failing = True
            self._count_loss()
        else:
            self._failing = False
        return not self._failing

    def _search(self, wanted: bytes) -> bool:
        """Search from the end, where most thumbs' decisions are."""
        with self._open() as file:
            for start in reversed(range(0, file.seek(0, os.SEEK_END), _BLOCK)):
                file.seek(start)
                if wanted in file.read(_BLOCK + len(wanted)):
                    return True
        return False


def _format_row(id: str, **fields: Any) -> bytes:
    return json.dumps({"record": FORMAT, "id": id, **fields}).encode()
