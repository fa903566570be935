"""The feature cache: one SQLite file of bounded size, keyed by content, encoder and preprocessing."""

import hashlib
import json
import math
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path
from xxhash import xxh3_64_digest

from fieldguide.base.errors import InputError, warn
from fieldguide.base.fingerprints import Keys

# Raise this when a change to the code makes an encoder give other features, or describes an encoder differently.
ENCODING_VERSION = 3
# A commit waits for the disk, so entries are saved in groups. An interruption loses this much work at most.
SECONDS_BETWEEN_SAVES = 1.0
DEFAULT_MEGABYTES = 2000
# So many short texts' records stay in a core's cache while they are checked and taken apart.
FOUND_AT_ONCE = 128
PREFIX_BYTES, CHECKSUM_BYTES = 12, 8

_is_off = ContextVar("cache_is_off", default=False)


@contextmanager
def no_cache() -> Iterator[None]:
    """Neither read nor write the feature cache within this block, in this thread.

    Returns:
        A context manager.
    """
    token = _is_off.set(True)
    try:
        yield
    finally:
        _is_off.reset(token)


def cache_limit() -> int:
    """The most bytes that the cache may hold: ``$FIELDGUIDE_CACHE_MB`` million. At 0 it is off."""
    setting = os.environ.get("FIELDGUIDE_CACHE_MB") or DEFAULT_MEGABYTES
    with suppress(ValueError):
        if 0 <= float(setting) < math.inf:
            return 0 if _is_off.get() else int(float(setting) * 1e6)
    raise InputError(f"FIELDGUIDE_CACHE_MB is {setting!r}. Give a number of megabytes, or 0 to turn the cache off.")


def cache_path() -> Path:
    return cache_folder() / "features.sqlite"


def cache_folder() -> Path:
    """``$FIELDGUIDE_CACHE``, or the platform's cache folder."""
    return Path(os.environ.get("FIELDGUIDE_CACHE") or user_cache_path("fieldguide", appauthor=False))


def cache_size() -> tuple[int, int]:
    """The number of entries, and the bytes on disk."""
    if not cache_path().exists():
        return 0, 0
    count = 0
    with suppress(sqlite3.Error), closing(_connect()) as database:
        (count,) = database.execute("SELECT count(*) FROM features").fetchone()
    return count, cache_path().stat().st_size


def clear_cache() -> None:
    for suffix in ("", "-journal"):
        Path(f"{cache_path()}{suffix}").unlink(missing_ok=True)


def remembered(what: Sequence[str], compute: Callable[[], Any]) -> Any:
    """A JSON value that is slow to compute, and that ``what`` identifies."""
    cache = Cache(what)
    for found in cache.find([b""]):
        return json.loads(bytes(found[b""]))
    text = json.dumps(compute()).encode()
    cache.add([b""], [text])
    cache.save()
    return json.loads(text)


class Cache:
    """The entries of one ``identity``. A cache that cannot be used gives a warning, and the work goes on without it."""

    def __init__(self, identity: Sequence[Any]) -> None:
        text = json.dumps([ENCODING_VERSION, *identity], sort_keys=True)
        self._prefix = hashlib.sha256(text.encode()).digest()[:PREFIX_BYTES]
        self._unsaved: list[tuple[bytes, bytes]] = []
        self._saved_at = time.monotonic()
        self._limit = cache_limit()

    def find(self, digests: Sequence[bytes]) -> Iterator[dict[bytes, memoryview]]:
        """The values of those inputs that are cached, some at a time. A damaged one counts as missing."""
        for rows in self._select("key, CAST(vector AS BLOB)", digests):
            values = ((key, memoryview(stored)[:-CHECKSUM_BYTES], stored[-CHECKSUM_BYTES:]) for key, stored in rows)
            if found := {key[PREFIX_BYTES:]: value for key, value, check in values if check == _checksum(key, value)}:
                yield found

    def holds(self, digests: Sequence[bytes]) -> bool:
        """Whether all of these distinct inputs have entries. It reads only the index."""
        return sum(count for ((count,),) in self._select("count(*)", digests)) == len(digests)

    def _select(self, columns: str, digests: Sequence[bytes]) -> Iterator[list[Any]]:
        if not (self._limit and digests):
            return
        with self._guarded(), closing(_connect()) as database:
            for start in range(0, len(digests), FOUND_AT_ONCE):
                keys = [self._prefix + digest for digest in digests[start : start + FOUND_AT_ONCE]]
                query = f"SELECT {columns} FROM features WHERE key IN ({','.join('?' * len(keys))})"
                yield database.execute(query, keys).fetchall()

    def add(self, digests: Sequence[bytes], values: Sequence[bytes]) -> None:
        keys = (self._prefix + digest for digest in digests)
        self._unsaved += [(key, value + _checksum(key, value)) for key, value in zip(keys, values, strict=True)]
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        if self._limit and self._unsaved:
            with self._guarded(), closing(_connect()) as database, database:
                database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", self._unsaved)
                _drop_oldest(database, self._limit)
        self._unsaved, self._saved_at = [], time.monotonic()

    def drop(self, fingerprints: Keys) -> None:
        """Overwrite these inputs' entries, under every identity."""
        if cache_path().exists():
            with self._guarded(), closing(_connect()) as database, database:
                database.execute("PRAGMA secure_delete = ON")
                database.execute("CREATE TEMP TABLE gone (start BLOB PRIMARY KEY)")
                starts = ([key.tobytes()] for key in fingerprints.astype("<u8"))
                database.executemany("INSERT OR IGNORE INTO gone VALUES (?)", starts)
                database.execute(f"DELETE FROM features WHERE substr(key, {PREFIX_BYTES + 1}, 8) IN gone")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self._limit = 0
            message = (
                f"The feature cache {cache_path()} cannot be used ({error}). Delete it, "
                "or set FIELDGUIDE_CACHE to another folder."
            )
            warn(message, stacklevel=2)


def _checksum(key: bytes, value: bytes | memoryview) -> bytes:
    return xxh3_64_digest(key + value)


def _drop_oldest(database: sqlite3.Connection, limit: int) -> None:
    """A twentieth of the entries at a time, until the rest fit."""
    used = (
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    delete = (
        "DELETE FROM features WHERE rowid IN "
        "(SELECT rowid FROM features ORDER BY rowid LIMIT (SELECT 1 + count(*) / 20 FROM features))"
    )
    while database.execute(used).fetchone()[0] > limit:
        if database.execute(delete).rowcount == 0:
            break


def _connect() -> sqlite3.Connection:
    path = cache_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)  # features of private data stay private
    database = sqlite3.connect(path, timeout=60)
    try:
        if path.stat().st_size == 0:
            database.execute("PRAGMA auto_vacuum = FULL")  # so that the file shrinks with its content
        database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
    except sqlite3.Error:
        database.close()
        raise
    return database
