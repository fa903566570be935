"""The feature cache: one SQLite file, keyed by content, encoder and preprocessing, which runs can share."""

import hashlib
import json
import os
import sqlite3
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from fieldguide.base.arrays import Floats
from fieldguide.base.errors import FieldguideWarning
from fieldguide.data.inputs import EncoderSpec

# Raise this when a change to the code makes an encoder give other features.
ENCODING_VERSION = 1
# A commit waits for the disk, so features are saved in groups. An interruption loses this much work at most.
SECONDS_BETWEEN_SAVES = 1.0


def cache_path() -> Path:
    """The cache file."""
    return cache_folder() / "features.sqlite"


def cache_folder() -> Path:
    """``$FIELDGUIDE_CACHE``, or the platform's cache folder."""
    return Path(os.environ.get("FIELDGUIDE_CACHE") or user_cache_path("fieldguide", appauthor=False))


def cache_size() -> tuple[int, int]:
    """The number of cached inputs, and the bytes on disk."""
    if not cache_path().exists():
        return 0, 0
    count = 0
    with suppress(sqlite3.Error), closing(_connect()) as database:
        (count,) = database.execute("SELECT count(*) FROM features").fetchone()
    return count, cache_path().stat().st_size


def clear_cache() -> None:
    """Delete all cached features."""
    for suffix in ("", "-journal"):
        Path(f"{cache_path()}{suffix}").unlink(missing_ok=True)


class FeatureCache:
    """One encoder's features. A cache that cannot be used gives a warning, and the work goes on without it."""

    def __init__(self, spec: EncoderSpec, variant: str) -> None:
        identity = [ENCODING_VERSION, spec.revision, spec.family, spec.preprocessing, variant]
        self._prefix = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).digest()[:12]
        self._unsaved: list[tuple[bytes, bytes]] = []
        self._saved_at = time.monotonic()
        self._usable = True

    def find(self, digests: Sequence[bytes]) -> Iterator[tuple[bytes, Floats]]:
        """The features of those inputs that are cached."""
        for start in range(0, len(digests), 500):
            keys = [self._prefix + digest for digest in digests[start : start + 500]]
            query = f"SELECT key, vector FROM features WHERE key IN ({','.join('?' * len(keys))})"
            for key, vector in self._execute(query, [keys]):
                yield key[len(self._prefix) :], np.frombuffer(vector, "<f4")

    def add(self, digests: Sequence[bytes], features: Floats) -> None:
        """Remember features."""
        self._unsaved += [
            (self._prefix + digest, row.astype("<f4").tobytes()) for digest, row in zip(digests, features, strict=True)
        ]
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        """Commit what was added."""
        self._execute("INSERT OR IGNORE INTO features VALUES (?, ?)", self._unsaved)
        self._unsaved, self._saved_at = [], time.monotonic()

    def _execute(self, statement: str, parameter_sets: Sequence[Sequence[bytes]]) -> list[tuple[bytes, bytes]]:
        if not (self._usable and parameter_sets):
            return []
        try:
            with closing(_connect()) as database, database:
                return [row for parameters in parameter_sets for row in database.execute(statement, parameters)]
        except (sqlite3.Error, OSError) as error:
            self._usable = False
            message = (
                f"The feature cache {cache_path()} cannot be used ({error}). Delete it, "
                "or set FIELDGUIDE_CACHE to another folder."
            )
            warnings.warn(message, FieldguideWarning, stacklevel=2)
            return []


def _connect() -> sqlite3.Connection:
    path = cache_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)  # features of private data stay private
    database = sqlite3.connect(path, timeout=60)
    try:
        database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
    except sqlite3.Error:
        database.close()
        raise
    return database
