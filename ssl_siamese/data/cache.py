"""Remember what was computed from each picture, by its content, across runs and processes."""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock
from torch import Tensor

from ssl_siamese.data.pictures import Picture
from ssl_siamese.errors import InputError

FILES_A_COMMIT = 512
# The digest of a file that cannot be opened. Decoding it names the cause.
UNREADABLE = b""


@dataclass(frozen=True)
class Shelf:
    """Bytes under keys."""

    database: sqlite3.Connection

    def get(self, key: bytes) -> bytes | None:
        found = self.database.execute("SELECT value FROM shelf WHERE key = ?", (key,)).fetchone()
        return found[0] if found else None

    def put(self, items: Mapping[bytes, bytes]) -> None:
        self.database.executemany("INSERT OR REPLACE INTO shelf VALUES (?, ?)", items.items())

    def get_intact(self, key: bytes) -> bytes | None:
        """SQLite does not notice damage inside a value, so these carry a checksum."""
        value = self.get(key)
        return value[4:] if isinstance(value, bytes) and _checked(value[4:]) == value else None

    def put_checked(self, items: Mapping[bytes, bytes]) -> None:
        self.put({key: _checked(value) for key, value in items.items()})


def _checked(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4) + value


@dataclass(frozen=True)
class Cache:
    """A folder of shelves. It is made on first use, and can be deleted between runs."""

    folder: Path
    # A run asks several times, and sees each file as it first found it.
    known: dict[Picture, bytes] = field(default_factory=dict, init=False, compare=False)

    def has(self, name: str) -> bool:
        return os.access(self.folder / f"{name}.sqlite", os.W_OK)

    @contextmanager
    def shelf(self, name: str) -> Iterator[Shelf]:
        """Hold a shelf against other processes, which then find what this one has put there."""
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{name}.sqlite"
        # One who waits holds the turn, or a long pass would take the shelf again and again.
        with FileLock(f"{path}.turn.lock"):
            held = FileLock(f"{path}.lock").acquire()
        try:
            with held, closing(sqlite3.connect(path)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS shelf (key PRIMARY KEY, value)")
                yield Shelf(database)
        except sqlite3.DatabaseError as error:
            raise InputError(f"cannot use the cache {path} ({error}). It can be deleted") from error

    def digests(
        self, pictures: Sequence[Picture], advance: Callable[[int], None] = lambda count: None
    ) -> list[bytes]:
        """Return each picture's SHA-256. A file is read only if it is new or has been touched."""
        if all(isinstance(picture, Tensor) for picture in pictures):
            return [_digest(picture) for picture in pictures]
        new = [picture for picture in pictures if picture not in self.known]
        with ThreadPoolExecutor() as threads:
            for start in range(0, len(new), FILES_A_COMMIT):
                files = new[start : start + FILES_A_COMMIT]
                stamps = [_stamp(Path(str(file))) for file in files]
                with self.shelf("files") as shelf:
                    unknown = {s: f for s, f in zip(stamps, files, strict=True) if not shelf.get(s)}
                    fresh = threads.map(_digest, unknown.values())
                    shelf.put(dict(zip(unknown, fresh, strict=True)))
                    digests = (shelf.get(stamp) or UNREADABLE for stamp in stamps)
                    self.known.update(zip(files, digests, strict=True))
                advance(len(files))
        return [self.known[picture] for picture in pictures]


def _stamp(file: Path) -> bytes:
    try:
        status = file.stat()
    except OSError:
        return os.fsencode(file.absolute())
    times = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return os.fsencode(f"{file.absolute()} {times}")


def _digest(picture: Picture) -> bytes:
    if isinstance(picture, Tensor):
        return hashlib.sha256(repr(picture.shape).encode() + picture.numpy().tobytes()).digest()
    try:
        with picture.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return UNREADABLE
