"""The cache stores each model call's response and hidden states under the call's key."""

import logging
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from harness.backbone.cache.database import Database
from harness.backbone.cache.eviction import evict, parse_size
from harness.backbone.cache.rows import CacheEntry, pack_response, pack_states, unpack_response, unpack_states
from harness.backbone.requests import Array, Response
from harness.errors import HarnessError
from harness.storage import cache_folder, unwritable

WORKSPACES = "workspaces"

log = logging.getLogger(__name__)


class Cache:
    """The cached calls, as one run sees them. A row that cannot be trusted is removed, with a warning.

    Any process may evict a call at any time. The model might not give the same reply twice, so a run
    remembers its responses until `release` or `close`. States are too large for that, and are computed again.
    `release` and `close` evict down to `max_size`, in bytes or as in "5GB". `added` counts the calls stored.
    """

    def __init__(
        self, folder: str | Path | None = None, max_size: int | str | None = None, in_memory: bool = False
    ) -> None:
        self.added = 0
        self._limit = None if max_size is None else parse_size(max_size)
        self.database = Database(cache_folder(folder), in_memory)
        # The body and the checksum for each key that this run has asked for, or None if there is no response.
        self._asked: dict[str, tuple[bytes, int | None] | None] = {}
        self._warned = False
        self._closed = False

    def get(self, keys: Collection[str]) -> dict[str, CacheEntry]:
        """Return the entry of each key that has one."""
        self._record_first_use(keys)
        rows = {key: row for key in keys if (row := self._asked[key])}
        query = _select_in_disk_order("responses", "key IN ({})")
        for key, body, checksum in self.database.select_among(
            query, [key for key in keys if key not in rows]
        ):
            rows[key] = self._asked[key] = body, checksum
        entries = {key: entry for key, row in rows.items() if (entry := unpack_response(key, *row))}
        self.discard_damaged([CacheEntry(key, Response(0), rows[key][1]) for key in rows.keys() - entries])
        return entries

    def peek(self, key: str) -> CacheEntry | None:
        """Return the key's entry if it has one, without recording a use."""
        rows = self.database.select(_select_in_disk_order("responses", "key = ?"), key)
        return unpack_response(*rows[0]) if rows else None

    def put(self, responses: Mapping[str, Response]) -> dict[str, CacheEntry]:
        """Store all the responses or none. What another run stored first is returned, so both runs agree."""
        self._record_first_use(responses)
        rows = [(key, *pack_response(key, response)) for key, response in responses.items()]
        ours = {
            key: CacheEntry(key, replace(responses[key], states={}), checksum) for key, _, checksum in rows
        }
        late = []
        with self.database.transaction() as connection:
            insert = "INSERT OR IGNORE INTO responses VALUES (?, ?, ?)"
            late = [row[0] for row in rows if not connection.execute(insert, row).rowcount]
            self._insert(connection, [(ours[key], response.states) for key, response in responses.items()])
        theirs = self.get(late)
        self._asked |= {key: (body.encode(), checksum) for key, body, checksum in rows if key not in theirs}
        return ours | theirs

    def put_temporary(self, key: str, response: Response) -> CacheEntry:
        """Serve a response until `release`, and to this run alone."""
        self.added += 1
        body, checksum = pack_response(key, response)
        self._asked[key] = body.encode(), checksum
        return CacheEntry(key, replace(response, states={}), checksum)

    def find_unasked(self, keys: Iterable[str]) -> set[str]:
        """Return the keys that this run has neither asked for nor stored since it began or last released."""
        return {key for key in keys if key not in self._asked}

    def discard(self, entries: Iterable[CacheEntry]) -> None:
        """Remove these entries and their states. What another run has put in their place stays."""
        with self.database.transaction() as connection:
            remove = "DELETE FROM responses WHERE key = ? AND CAST(checksum AS INTEGER) IS ?"
            for entry in entries:
                self._asked[entry.key] = None
                connection.execute(remove, (entry.key, entry.checksum))
                connection.execute("DELETE FROM states WHERE key = ?", (entry.states_key,))

    def discard_damaged(self, entries: Collection[CacheEntry]) -> None:
        if entries:
            self._warn_of_damage()
            self.discard(entries)

    def find_with_states(self, states_keys: Iterable[str], layers: Collection[int]) -> set[str]:
        """Return the keys that have states at all of these layers, without reading the states."""
        query = (
            f"SELECT key FROM states WHERE +layer IN ({','.join('?' * len(layers))}) AND key IN ({{}}) "
            f"GROUP BY key HAVING count(*) = {len(layers)}"
        )
        return {key for (key,) in self.database.select_among(query, sorted(states_keys), *layers)}

    def get_states(self, states_keys: Iterable[str], layer: int) -> dict[str, Array]:
        """Return the states at one layer, for each key that has them."""
        found, query = {}, _select_in_disk_order("states", "layer = ? AND key IN ({})")
        for key, body, checksum in self.database.select_among(query, states_keys, layer):
            if (states := unpack_states(key, layer, body, checksum)) is not None:
                found[key] = states
            else:
                self._warn_of_damage()
                with self.database.transaction() as connection:
                    connection.execute("DELETE FROM states WHERE key = ? AND layer = ?", (key, layer))
        return found

    def put_states(self, states: Sequence[tuple[CacheEntry, Mapping[int, Array]]]) -> None:
        """Store the states of responses that have none. Eviction finds them by the record of their use."""
        with self.database.transaction() as connection:
            _record_use(connection, [entry.key for entry, _ in states])
            self._insert(connection, states)

    @contextmanager
    def workspace(self, names: Sequence[str]) -> Iterator[Path]:
        """Lock and give the first of these folders that exists. If none does, the first is made."""
        folders = [self.database.path.with_name(WORKSPACES) / name for name in names]
        folder = next(filter(Path.is_dir, folders), folders[0])
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                yield folder
        except OSError as error:
            raise unwritable(folder, error) from error

    def release(self) -> None:
        """End a batch of work, as a service does after each. The cache stays open for the next."""
        self._asked.clear()
        if self._limit is not None:
            evict(self.database, self._limit, room=0.1)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            try:
                self.release()
            finally:
                self.database.close()

    def _insert(
        self, connection: sqlite3.Connection, new: Sequence[tuple[CacheEntry, Mapping[int, Array]]]
    ) -> None:
        self.added += len(new)
        # Layer by layer, since that is how they are read.
        for layer in sorted({layer for _, states in new for layer in states}):
            arrays = ((entry.states_key, states[layer]) for entry, states in new if layer in states)
            rows = ((key, layer, *pack_states(key, layer, array)) for key, array in arrays)
            connection.executemany("INSERT OR IGNORE INTO states VALUES (?, ?, ?, ?)", rows)

    def _record_first_use(self, keys: Iterable[str]) -> None:
        if new := self.find_unasked(keys):
            self._asked |= dict.fromkeys(new)
            # A full disk must not stop a run that only reads.
            with suppress(HarnessError), self.database.transaction() as connection:
                _record_use(connection, new)

    def _warn_of_damage(self) -> None:
        if not self._warned:
            self._warned = True
            log.warning(
                "some cached calls are damaged or hold numbers that are not finite, and are computed again"
            )


def _record_use(connection: sqlite3.Connection, keys: Iterable[str]) -> None:
    now = time.time()
    connection.executemany("REPLACE INTO uses VALUES (?, ?)", ((key, now) for key in sorted(keys)))


def _select_in_disk_order(table: str, condition: str) -> str:
    """Build a query that finds its rows in the index, and then reads them in the order of their writing."""
    content = "key, CAST(body AS BLOB), CAST(checksum AS INTEGER)"
    return f"SELECT {content} FROM {table} WHERE rowid IN (SELECT rowid FROM {table} WHERE {condition})"
