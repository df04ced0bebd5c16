"""The one home of a folder's given labels: ``NAME-labels.csv``, beside it.

The page writes there, and answers in any other table of ours are taken up into it, each once.
"""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from ssl_siamese.data.sources.entries import CARRIED, NOTHING, Entry, mark_of
from ssl_siamese.data.sources.label_table import PAGES_COLUMNS, LabelTable, TableReader
from ssl_siamese.errors import InputError, some
from ssl_siamese.io.ownership import seal_of, write_keeping
from ssl_siamese.io.storage import read_json
from ssl_siamese.io.tables import as_csv, headed

log = logging.getLogger(__name__)

HEADER = ["file", "label", "picked", *CARRIED, "taken"]
RUNS_TABLES = ("labels.csv", "label_next.csv")
REMEMBERED = 3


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
        self.added: list[tuple[LabelTable, bool]] = []
        self.lock = FileLock(path.with_name(f".{path.name}.writing"))
        self.trouble = ""
        self.load()

    def load(self) -> None:
        self.stamp = stamp_of(self.path)
        table = self.reader.read(self.path, strict=False) if self.stamp else LabelTable()
        self.entries, self.missing, self.notes = table.entries, table.missing, table.notes
        self.has_news = False

    def take_up(self, paths: Iterable[Path], only_changes: bool = False) -> None:
        """Add the answers that were typed into these, and those that the home has never had."""
        self.trouble = ""
        for path in sorted({p.resolve(): p for p in paths if stamp_of(p)}.values(), key=_time):
            try:
                self.add(self.reader.read(path, strict=False), only_changes)
            except InputError as error:  # Nobody has asked for it, and it is not overwritten.
                self.trouble = f"Warning: nothing is taken from a table: {error}."
                self.notes.append(self.trouble)

    def add(self, table: LabelTable, only_changes: bool = False) -> None:
        self.added.append((table, only_changes))
        entries, missing, overruled = dict(self.entries), dict(self.missing), []
        # Each time that we write a table, it is another.
        written = stamp_of(seal_of(table.path))
        source, is_newer = (
            _short((table.path.name, written)),
            _time(table.path) > (self.stamp or (0,))[0],
        )
        for name, entry in table.entries.items():
            now, is_typed = entries.get(name, NOTHING), name in table.changed
            if only_changes and not is_typed:
                continue
            is_free, taken = not (now.mark or now.answer), f"{source}.{_short(entry.answer)}"
            if is_typed and taken not in now.taken:
                if is_free or is_newer or now.answer == table.changed[name]:
                    now = _answered(now, entry)
                overruled += [name] * (now.answer != entry.answer)
                others = [other for other in now.taken.split() if not other.startswith(source)]
                mark = mark_of(self.reader.listing.images[name])
                now = now._replace(mark=mark, taken=" ".join([*others[-REMEMBERED:], taken]))
            elif is_free:
                now = entry
            elif not (is_typed or entry.mark) and entry.answer not in ("", now.answer):
                overruled.append(name)
            entries[name] = now._replace(
                split=entry.split or now.split, group=entry.group or now.group
            )
        if not only_changes:
            missing = {n: entry for n, entry in table.missing.items() if entry.mark} | missing
        if overruled:
            self.notes.append(
                f"Warning: {self.path} holds over {table.path} for {some(overruled)}."
            )
        if (entries, missing) != (self.entries, self.missing):
            self.entries, self.missing, self.has_news = entries, missing, True

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from writing, and bring it up to what they have written."""
        with self.lock:
            if stamp_of(self.path) not in (self.stamp, None):  # One that is gone is written anew.
                again, self.added = self.added, []
                self.load()
                for table, only_changes in again:
                    self.add(table, only_changes)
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
        self.has_news, self.added = False, []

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


def beside(table: LabelTable, root: Path) -> list[Path]:
    """Return a table of ours, with those of its run, unless that was on another folder."""
    path = table.path
    for run in [*([Path(table.run), path.parent / table.run] if table.run else []), path.parent]:
        with suppress(OSError, ValueError, LookupError, TypeError):
            folder = Path(read_json(run / "job.json")["settings"]["dataset.path"]).expanduser()
            return (
                [path] if folder.exists() and not folder.samefile(root) else [path, *tables_of(run)]
            )
    return [path]


def _answered(now: Entry, new: Entry) -> Entry:
    """A label that counted in the estimate still does, or our worst errors would drop out."""
    if now.answer == new.answer:
        return now
    return now.answered(
        new._replace(picked=now.picked) if now.answer and now.picked in ("", "random") else new
    )


def _short(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:6]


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
