"""Features on disk, keyed by what they were computed from: the encoder, and the bytes of the photo or the text."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np
import platformdirs

from perception.features.runner import SAME_ARITHMETIC, same_probe

Cache = bool | str | os.PathLike[str]

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"blkt")
_FLOAT = np.dtype("<f4")
_SCHEMA = f"""
PRAGMA page_size = 16384;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS encoders (id INTEGER PRIMARY KEY, name TEXT, digest TEXT, probe BLOB);
CREATE TABLE IF NOT EXISTS features (encoder INTEGER, photo BLOB, vector BLOB, PRIMARY KEY (encoder, photo));
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def default_path() -> Path:
    """The cache file: in the folder ``$BLICKET_CACHE``, or else in the system's place for caches."""
    return Path(os.environ.get("BLICKET_CACHE") or platformdirs.user_cache_dir("blicket")) / "features.sqlite"


class Identified(Protocol):
    """An encoder of photos or of texts, which the cache knows by its weights and by its output on a test input."""

    name: str
    probe: np.ndarray

    @property
    def digest(self) -> str: ...


class FeatureCache:
    """One encoder's rows in an open cache."""

    def __init__(self, connection: sqlite3.Connection, encoder: Identified) -> None:
        self._connection = connection
        rows = connection.execute("SELECT id, probe FROM encoders WHERE digest = ?", (encoder.digest,)).fetchall()
        same = [row for row, probe in rows if same_probe(encoder.probe, np.frombuffer(probe, _FLOAT), SAME_ARITHMETIC)]
        if not same:
            with connection:
                entry = (encoder.name, encoder.digest, encoder.probe.astype(_FLOAT).tobytes())
                same.append(connection.execute("INSERT INTO encoders VALUES (NULL, ?, ?, ?)", entry).lastrowid)
        self._encoder = same[0]

    def get(self, photo: bytes) -> np.ndarray | None:
        """Return the features of the photo with this hash, or None."""
        query = "SELECT vector FROM features WHERE encoder = ? AND photo = ?"
        row = self._connection.execute(query, (self._encoder, photo)).fetchone()
        return None if row is None else np.frombuffer(row[0], _FLOAT)

    def put(self, photos: Sequence[bytes], features: np.ndarray) -> None:
        """Store a batch, whole or not at all."""
        rows = [
            (self._encoder, photo, vector.tobytes())
            for photo, vector in zip(photos, features.astype(_FLOAT), strict=True)
        ]
        with self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO features VALUES (?, ?, ?)", rows)


@contextmanager
def open_cache(cache: Cache, encoder: Identified) -> Iterator[FeatureCache | None]:
    """Open or create the user's cache (True), a file, or none (False)."""
    if not cache:
        yield None
        return
    path = default_path() if cache is True else Path(cache)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            application, version, n_tables = connection.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
            ).fetchone()
            if n_tables == 0:
                connection.executescript(_SCHEMA)
            elif application != _APPLICATION_ID:
                raise ValueError(f"{path} is not a feature cache. Name another file.")
            elif version > FORMAT_VERSION:
                raise ValueError(
                    f"{path} is a feature cache of format version {version}, and this blicket reads up to "
                    f"{FORMAT_VERSION}. Upgrade blicket, or set BLICKET_CACHE to another folder."
                )
            yield FeatureCache(connection, encoder)
    except sqlite3.Error as error:
        raise OSError(
            f"The feature cache {path} cannot be used ({error}). Delete it, or set BLICKET_CACHE to another folder."
        ) from error
