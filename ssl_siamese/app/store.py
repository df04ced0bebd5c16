"""The page's labels, in a CSV that ``dataset.labels`` reads. A change is saved, or raises."""

import logging
import threading
from collections.abc import Mapping
from pathlib import Path

from ssl_siamese.app.collection import Collection, Entry, entries_of
from ssl_siamese.data.classes import means_no_label, require_one_spelling, spelling
from ssl_siamese.data.sources.image_files import composed
from ssl_siamese.data.sources.label_table import CONTROL, read_label_table
from ssl_siamese.errors import InputError, some
from ssl_siamese.io.ownership import write_keeping
from ssl_siamese.io.storage import write_atomically
from ssl_siamese.io.tables import as_csv, headed

log = logging.getLogger(__name__)

HEADER = ["file", *Entry._fields]
LONGEST_NAME = 80
NOTHING = Entry()

# By id: what an image was, and what it is to be.
Changes = Mapping[str, tuple[Entry, Entry]]


def locate(root: Path, typed: Path | None) -> tuple[Path | None, Path]:
    """Return a table of the user's to start from, which is never changed, and where ours lies."""
    root = root.resolve()
    usual = root.parent / f"{root.name}-labels.csv"
    start, path = None, typed or usual
    if path.resolve().is_relative_to(root):
        if not path.exists():
            raise InputError(f"--labels must lie outside {root}, which is never changed")
        start, path = path, usual
    while path.exists() and not headed(HEADER)(content := path.read_bytes()) and content:
        start, path = path, path.with_name(f"{path.stem}-continued.csv")
    return start, path


class LabelStore:
    """Attributes are replaced, never changed in place, so other threads may read them."""

    def __init__(self, path: Path, collection: Collection) -> None:
        self.path, self.collection, self.lock = path, collection, threading.RLock()
        self.classes: list[str] = []
        self.absent: dict[str, Entry] = {}
        self._load()

    def change(self, changes: Changes) -> Changes:
        """Make and return those changes whose images are still as their maker saw them."""
        with self.lock:
            self._take_up_edits()
            made = {
                name: (now, to)
                for name, (was, to) in changes.items()
                # The same request may come twice, if its answer was lost.
                if _said(now := self.entries.get(name, NOTHING)) in (_said(was), _said(to))
            }
            entries = self.entries | {name: to for name, (_, to) in made.items()}
            self._save({name: entry for name, entry in entries.items() if entry != NOTHING})
            return made

    def rename(self, old: str, new: str) -> Changes:
        """To the name of another class, it merges the two."""
        with self.lock:
            self._take_up_edits()
            order, new = self.classes, self.class_named(new, but=old)
            members = {name: entry for name, entry in self.entries.items() if entry.label == old}
            absent = self.absent.items()
            self.absent = {n: e._replace(label=new) if e.label == old else e for n, e in absent}
            made = self.change({n: (e, e._replace(label=new)) for n, e in members.items()})
            if new not in order:  # It keeps its key.
                self._order([new if name == old else name for name in order])
            return made

    def class_named(self, text: str, but: str | None = None) -> str:
        """Return the class that ``text`` is a spelling of, or the name for a new one."""
        name = " ".join(composed(text).split())
        for known in self.classes:
            if known != but and spelling(known) == spelling(name):
                return known
        if means_no_label(name) or len(name) > LONGEST_NAME or CONTROL.search(name):
            raise InputError(f"{name[:LONGEST_NAME]!r} cannot be the name of a class")
        return name

    def snapshot(self) -> Path:
        """Write the labels of the images that are there now, which ``train`` insists on."""
        with self.lock:
            self._take_up_edits()
            images, path = self.collection.listing.images, self.path.resolve()
            present = [item for item in self.entries.items() if images[item[0]].exists()]
            write_atomically(path := path.with_name(f".{path.name}"), _as_table(present))
            return path

    def _take_up_edits(self) -> None:
        if self._stamp() not in (self.stamp, None):  # One that is gone is written anew.
            self._load()

    def _load(self) -> None:
        collection, saved = self.collection, {}
        if self._stamp():
            table = read_label_table(self.path, collection.listing, collection.root, strict=False)
            saved = entries_of(table)
            self.absent = {name: Entry(*cells) for name, cells in table.missing.items()}
            if self.absent:
                log.warning("Labels are kept of images that are gone: %s.", some([*self.absent]))
            self._name_overruled(saved)
        require_one_spelling(entry.label for entry in saved.values())
        names = {spelling(entry.label): entry.label for entry in saved.values()}
        start = {
            name: entry._replace(label=names.get(spelling(entry.label), entry.label))
            for name, entry in collection.entries.items()
            if name not in saved
        }
        self._save(saved | start)

    def _name_overruled(self, saved: dict[str, Entry]) -> None:
        start, entries = self.collection.source.labels, self.collection.entries
        if start and Path(start).stat().st_mtime > self.path.stat().st_mtime:
            differ = [n for n, entry in entries.items() if saved.get(n, entry).label != entry.label]
            if differ:
                message = "Warning: %s has changed, but the labels in %s hold for %s."
                log.warning(message, start, self.path, some(differ))

    def _save(self, entries: dict[str, Entry]) -> None:
        rank = {name: at for at, name in enumerate(self.classes)}
        # By class, so that the classes keep their keys when the command is run again.
        rows = sorted(entries.items(), key=lambda item: rank.get(item[1].label, len(rank)))
        write_keeping(self.path, _as_table([*rows, *self.absent.items()]))
        self.entries, self.stamp = entries, self._stamp()
        self._order(self.classes)

    def _order(self, first: list[str]) -> None:
        used = dict.fromkeys(entry.label for entry in self.entries.values() if entry.label)
        self.classes = [name for name in dict.fromkeys([*first, *used]) if name in used]

    def _stamp(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.exists() else None
        return (status.st_mtime_ns, status.st_size) if status and status.st_size else None


def _as_table(rows: list[tuple[str, Entry]]) -> bytes:
    # Without the byte-order mark, Excel would garble names and then save them so.
    return as_csv(HEADER, ((name, *entry) for name, entry in rows), "utf-8-sig")


def _said(entry: Entry) -> tuple[str, str]:
    return entry.label, entry.status
