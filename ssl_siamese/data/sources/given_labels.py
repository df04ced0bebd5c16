"""The one home of a folder's given labels: ``NAME-labels.csv``, beside it.

The page writes there, and answers in any other table of ours are taken up into it, each once.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from ssl_siamese.data.sources.entries import CARRIED, NOTHING, Entry, mark_of
from ssl_siamese.data.sources.label_table import PAGES_COLUMNS, LabelTable, TableReader
from ssl_siamese.errors import some
from ssl_siamese.io.ownership import write_keeping
from ssl_siamese.io.tables import as_csv, headed

log = logging.getLogger(__name__)

HEADER = ["file", "label", "picked", *CARRIED, "taken"]
RUNS_TABLES = ("labels.csv", "label_next.csv")
REMOVED = "removed"


def home_of(root: Path) -> Path:
    root = root.resolve()
    return continued(root.parent / f"{root.name}-labels.csv")[1]


def continued(path: Path) -> tuple[Path | None, Path]:
    """Return the user's own table that lies there, which is never changed, and where ours is."""
    start = None
    while path.exists() and (content := path.read_bytes()) and not headed(PAGES_COLUMNS)(content):
        start, path = path, path.with_name(f"{path.stem}-continued.csv")
    return start, path


class GivenLabels:
    """What the home holds, with what has been taken up since it was read.

    Attributes:
        entries: By id. One with a mark and no answer is a label that was removed.
        missing: The answers whose pictures are not there now. They are kept.
    """

    def __init__(self, path: Path, reader: TableReader) -> None:
        self.path, self.reader, self.notes = path, reader, list[str]()
        self.taken_from: list[tuple[list[Path], bool]] = []
        self.lock = FileLock(path.with_name(f".{path.name}.writing"))
        self.load()

    def load(self) -> None:
        self.stamp = stamp_of(self.path)
        table = self.reader.read(self.path, strict=False) if self.stamp else LabelTable()
        self.entries, self.missing, self.notes = table.entries, table.missing, table.notes
        self.has_news = False

    def take_up(self, tables: Iterable[Path], only_changes: bool = False) -> None:
        """Add the answers that were typed into these, and those that the home has never had."""
        paths = sorted({p.resolve(): p for p in tables if stamp_of(p)}.values(), key=_time)
        self.taken_from.append((paths, only_changes))
        entries, changes = dict(self.entries), {}
        for path in paths:
            table = self.reader.read(path, strict=False)
            for name, entry in table.entries.items():
                now = entries.get(name, NOTHING)
                # An earlier release's table does not tell its given rows from the user's changes.
                is_typed = name in table.changed and (
                    entry.mark or entry.picked or not only_changes
                )
                if is_typed:
                    changes[name] = entry, table.changed[name], path
                elif not (only_changes or now.mark or now.answer):
                    now = entry._replace(group=entry.group or now.group)
                if not only_changes and entry.group and not now.group:
                    now = now._replace(group=entry.group)
                entries |= {name: now} if now != NOTHING else {}
        overruled = [n for n, change in changes.items() if not self._take(entries, n, *change)]
        if overruled:
            self.notes.append(
                f"Warning: {self.path} has newer labels, which hold, for {some(overruled)}."
            )
        if entries != self.entries:
            self.entries, self.has_news = entries, True

    def _take(
        self, entries: dict[str, Entry], name: str, new: Entry, seen: str, path: Path
    ) -> bool:
        """Return false if the image has had another answer since."""
        now, answer = entries.get(name, NOTHING), new.answer or REMOVED
        is_newer, is_as_seen = not self.stamp or _time(path) > self.stamp[0], now.answer == seen
        if now.taken == answer and not (is_newer and is_as_seen):
            return True
        holds = is_newer or is_as_seen or not (now.mark or now.answer)
        if holds and now.answer != new.answer:
            # Or a second look would take our worst errors out of the estimate.
            picked = now.picked if now.answer and now.picked in ("", "random") else new.picked
            now = now.answered(new._replace(picked=picked))._replace(split=new.split or now.split)
        mark = mark_of(self.reader.listing.images[name])
        entries[name] = now._replace(mark=mark, taken=answer, group=now.group or new.group)
        return now.answer == new.answer

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from writing, and bring it up to what they have written."""
        with self.lock:
            if stamp_of(self.path) not in (self.stamp, None):  # One that is gone is written anew.
                again, self.taken_from = self.taken_from, []
                self.load()
                for paths, only_changes in again:
                    self.take_up(paths, only_changes)
            yield

    def save(self, entries: dict[str, Entry], missing: dict[str, Entry]) -> None:
        """Write these, or raise and change nothing."""
        images = self.reader.listing.images
        entries = {
            name: e if e.mark or not e.answer else e._replace(mark=mark_of(images[name]))
            for name, e in entries.items()
        }
        write_keeping(self.path, as_table([*entries.items(), *missing.items()]))
        self.entries, self.missing, self.stamp = entries, missing, stamp_of(self.path)
        self.has_news, self.taken_from = False, []

    def keep_news(self) -> None:
        """Save what was taken up. A run's own tables carry it on, so this may fail."""
        if not self.has_news:
            return
        try:
            with self.locked():
                self.save(self.entries, self.missing)
            log.info("Your labels are kept in %s.", self.path)
        except OSError as error:
            log.warning("Warning: the labels cannot be kept in %s: %s.", self.path, error.strerror)


def tables_of(run: Path | None) -> list[Path]:
    return [run / name for name in RUNS_TABLES] if run and (run / "job.json").exists() else []


def beside(path: Path, table: LabelTable) -> list[Path]:
    """Return a table of ours, with those of the run that it comes from."""
    runs = [path.parent, *([Path(table.run), path.parent / table.run] if table.run else [])]
    return [path, *next(filter(None, map(tables_of, runs[::-1])), [])]


def as_table(rows: Iterable[tuple[str, Entry]]) -> bytes:
    cells = (
        [name, e.label, e.picked, *e.carried(), e.taken and f"is{e.taken}"] for name, e in rows
    )
    return as_csv(HEADER, cells, "utf-8-sig")


def stamp_of(path: Path) -> tuple[int, int] | None:
    status = path.stat() if path.exists() else None
    return (status.st_mtime_ns, status.st_size) if status and status.st_size else None


def _time(path: Path) -> int:
    return path.stat().st_mtime_ns
