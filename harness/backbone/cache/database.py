"""The cache is one SQLite file, which any number of processes can share."""

import logging
import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from harness.errors import HarnessError
from harness.storage import unwritable

FILE, _LOCK, SET_ASIDE = "calls.sqlite", "calls.lock", "calls.damaged-"
LOG, LOG_INDEX = f"{FILE}-wal", f"{FILE}-shm"

# Each step leads to the next format, and rewrites no row. So the rows of format 1 have no checksum.
# Nothing here uses `inexact`, but version 0.2.0 expects it of format 2.
_STEPS = (
    """
    CREATE TABLE IF NOT EXISTS responses (key TEXT PRIMARY KEY, body TEXT);
    CREATE TABLE IF NOT EXISTS states (key TEXT, layer INTEGER, body BLOB, PRIMARY KEY (key, layer));
    """,
    """
    ALTER TABLE responses ADD COLUMN checksum INTEGER;
    ALTER TABLE states ADD COLUMN checksum INTEGER;
    CREATE TABLE uses (key TEXT PRIMARY KEY, time REAL) WITHOUT ROWID;
    CREATE TABLE inexact (key TEXT PRIMARY KEY, only_states INTEGER) WITHOUT ROWID;
    """,
)
FORMAT = len(_STEPS)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_KEYS_A_QUERY = 8192

log = logging.getLogger(__name__)


class Database:
    """A file found to be damaged is set aside with a warning, and an empty one takes its place.

    A database `in_memory` has no file, and belongs to this process alone.
    """

    def __init__(self, folder: Path, in_memory: bool = False) -> None:
        self.path, self._in_memory = folder / FILE, in_memory
        self._lock = FileLock(folder / _LOCK)
        with self._handle_faults():
            folder.mkdir(parents=True, exist_ok=True)
            # Switching a new file to WAL does not wait for other processes by itself.
            with self._lock:
                self._open()

    def select(self, query: str, *values: object) -> list[Any]:
        for _ in range(2):  # after damage, the new file may hold another run's work already
            with self._handle_faults():
                return self._connection.execute(query, values).fetchall()
        return []

    def select_among(self, query: str, keys: Iterable[object], *values: object) -> Iterator[Any]:
        """Yield the rows of a query in which `{}` stands for any number of keys, after the other values."""
        listed = list(keys)
        for start in range(0, len(listed), _KEYS_A_QUERY):
            some = listed[start : start + _KEYS_A_QUERY]
            yield from self.select(query.format(",".join("?" * len(some))), *values, *some)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._handle_faults(), self._connection:
            yield self._connection

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _handle_faults(self) -> Iterator[None]:
        """Damage ends the block and replaces the file. Any other fault becomes a `HarnessError`."""
        try:
            try:
                yield
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGED:
                    raise
                self._renew()
        except sqlite3.ProgrammingError as error:
            raise HarnessError(
                "the backbone is closed, and with it the cache that holds its replies and states.\n"
                "Use the backbone, and read any states, inside its `with` block."
            ) from error
        except (sqlite3.DatabaseError, OSError) as error:
            raise unwritable(self.path, error) from error

    def _open(self) -> None:
        place = ":memory:" if self._in_memory else self.path
        self._connection = sqlite3.connect(place, timeout=300, check_same_thread=False)
        self._inode = None if self._in_memory else self.path.stat().st_ino
        (version,) = self._connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            self.close()
            raise HarnessError(
                f"{self.path} is in format {version}, from a newer release.\n"
                "Upgrade saber-harness, or choose another folder with --cache."
            )
        # The 128 MB of pages hold the indexes of a full benchmark, in which keys fall at random.
        self._connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; "
            "PRAGMA secure_delete = OFF; PRAGMA cache_size = -131072"
        )
        if steps := "".join(_STEPS[version:]):
            self._connection.executescript(f"BEGIN IMMEDIATE; {steps} PRAGMA user_version = {FORMAT}; COMMIT")

    def _renew(self) -> None:
        with self._lock:
            self.close()
            if self.path.stat().st_ino == self._inode:  # else another process has set it aside
                aside = self.path.rename(self.path.with_name(SET_ASIDE + uuid.uuid4().hex[:8]))
                # Processes that have the old file open keep its log, which must not serve the new one.
                for name in (LOG, LOG_INDEX):
                    self.path.with_name(name).unlink(missing_ok=True)
                log.warning("the cache was damaged, and is set aside as %s", aside)
            self._open()


@contextmanager
def lock_unused(folder: Path) -> Iterator[None]:
    """Fail if any process has this cache open, and keep all from opening it until the block ends."""
    with FileLock(folder / _LOCK):
        # In WAL mode a connection holds a shared lock for as long as it is open, and no longer.
        try:
            with closing(sqlite3.connect(folder / FILE, timeout=0)) as database:
                database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
        except sqlite3.DatabaseError as error:  # Any other fault is a reason to clear it.
            if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
                raise HarnessError(
                    f"a run is using the cache in {folder}.\nWait for it to end, or stop it."
                ) from error
        yield
