"""The page's view of the given labels. A change is saved, or raises."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ssl_siamese.app.collection import Collection
from ssl_siamese.app.memo import Memo
from ssl_siamese.data.classes import means_no_label, spelling
from ssl_siamese.data.sources.entries import NOTHING, Entry, mark_of
from ssl_siamese.data.sources.given_labels import (
    GivenLabels,
    as_table,
    beside,
    continued,
    stamp_of,
    tables_of,
)
from ssl_siamese.data.sources.image_files import composed
from ssl_siamese.data.sources.label_table import CONTROL, TableReader
from ssl_siamese.errors import InputError
from ssl_siamese.io.storage import write_atomically

log = logging.getLogger(__name__)

LONGEST_NAME = 200

# By id: what an image was, and what it is to be.
Changes = Mapping[str, tuple[Entry, Entry]]


def locate(root: Path, typed: Path | None) -> tuple[Path | None, Path]:
    """Return a table to start from, which is never changed, and where the page's own lies."""
    root = root.resolve()
    usual = root.parent / f"{root.name}-labels.csv"
    if typed and typed.resolve().is_relative_to(root):
        if not typed.exists():
            raise InputError(f"--labels must lie outside {root}, which is never changed")
        return typed, continued(usual)[1]
    start, path = continued(typed or usual)
    # An earlier release continued each table in a file of its own.
    return start, path if path.exists() or not (typed and start) else continued(usual)[1]


class LabelStore:
    """Attributes are replaced, never changed in place, so other threads may read them.

    Attributes:
        entries: By id, the images that have an answer.
        revision: Rises with every change, and ``touched`` has each image's last.
        proposed: By their names, new subfolders that may or may not be classes.
    """

    def __init__(self, path: Path, collection: Collection) -> None:
        self.path, self.collection, self.lock = path, collection, threading.RLock()
        stem = (labels := path.resolve()).with_name(labels.stem.removesuffix("-labels"))
        self.results, self.sorted = Path(f"{stem}-results"), Path(f"{stem}-sorted")
        self.given = GivenLabels(path, TableReader(collection.listing, collection.root))
        self.memo, self.revision, self.touched = Memo.beside(path), 0, dict[str, int]()
        self.entries: dict[str, Entry] = {}
        self.proposed: dict[str, list[str]] = {}
        self.stamps: object = None
        with self._current():
            self._start()
        for note in self.given.notes:
            log.info("%s", note)

    @property
    def classes(self) -> list[str]:
        return list(self.keys)

    def refresh(self) -> bool:
        """Take up what was typed into the file or the results, and return whether there was any."""
        before = self.revision
        if self.stamps != self._stamps():
            with self._current():
                pass
        return self.revision != before

    def change(self, changes: Changes) -> Changes:
        """Make and return those changes whose images are still as their maker saw them."""
        with self._current():
            images, made = self.collection.listing.images, {}
            entries, missing = dict(self.given.entries), dict(self.given.missing)
            for name, (was, to) in changes.items():
                is_here = name in images and (
                    name in entries or name not in missing or not was.answer
                )
                table = entries if is_here else missing
                # The same request may come twice, if its answer was lost.
                if (now := table.get(name, NOTHING)).answer in (was.answer, to.answer):
                    made[name] = was if now.answer == to.answer != was.answer else now, to
                    mark = mark_of(images[name]) if is_here else now.mark
                    table[name] = now.answered(to)._replace(mark=mark)
            self._save(entries, missing)
            return made

    def rename(self, old: str, new: str) -> Changes:
        """To the name of another class, it merges the two. To no name, it deletes the class."""
        with self._current():
            new = new and self.class_named(new, but=old)
            if new and new not in self.keys and old in self.keys:
                self.memo.keys[new] = self.keys[old]
            every = (*self.given.missing.items(), *self.given.entries.items())
            members = {name: entry for name, entry in every if entry.label == old}
            return self.change({n: (e, e._replace(label=new)) for n, e in members.items()})

    def settle(self, folder: str, is_class: bool) -> Changes:
        """Answer whether a new subfolder is a class."""
        with self._current():
            names = self.proposed.get(folder, [])
            self.proposed = {name: ids for name, ids in self.proposed.items() if name != folder}
            self.memo.albums += [folder] * (not is_class)
            entry = Entry(self.class_named(folder) if is_class else "")
            return self.change(dict.fromkeys(names, (NOTHING, entry)))

    def class_named(self, text: str, but: str | None = None) -> str:
        """Return the class that ``text`` is a spelling of, or the name for a new one."""
        name = " ".join(composed(text).split())
        for known in self.keys:
            if known != but and spelling(known) == spelling(name):
                return known
        if means_no_label(name) or len(name) > LONGEST_NAME or CONTROL.search(name):
            raise InputError(f"{name[:LONGEST_NAME]!r} cannot be the name of a class")
        return name

    def snapshot(self, without: Sequence[str]) -> tuple[Path, int]:
        """Write the labels for a run, as they are now. Return where, and their revision."""
        with self._current():
            images, path = self.collection.listing.images, self.path.resolve()
            unsettled = [name for names in self.proposed.values() for name in names]
            blank = {name: Entry(mark=mark_of(images[name])) for name in (*unsettled, *without)}
            rows = (blank | self.given.entries | {name: blank[name] for name in without}).items()
            write_atomically(path := path.with_name(f".{path.name}"), as_table(rows))
            return path, self.revision

    @contextmanager
    def _current(self) -> Iterator[None]:
        with self.lock, self.given.locked():
            if self.stamps != self._stamps():
                self.given.take_up(tables_of(self.results), only_changes=True)
                if self.given.has_news:
                    self.given.save(self.given.entries, self.given.missing)
                self._publish()
            yield

    def _stamps(self) -> object:
        return [stamp_of(path) for path in (self.path, *tables_of(self.results))]

    def _start(self) -> None:
        """Add the class folders and the table that was named, and give each class one spelling."""
        collection, given, is_new = self.collection, self.given, not self.entries
        if (table := collection.table).has_guesses:
            given.take_up(beside(table, collection.root))
        elif table.entries:
            given.add(table)
        entries, proposed = dict(given.entries), defaultdict(list)
        known = {spelling(entry.label) for entry in entries.values()}
        for name, entry in collection.entries.items():
            if (now := entries.get(name, NOTHING)).answer or now.mark:
                continue
            if is_new or name in collection.table.entries or spelling(entry.label) in known:
                entries[name] = entry
            elif entry.label in self.memo.albums:
                entries[name] = now._replace(mark=mark_of(collection.listing.images[name]))
            else:
                proposed[entry.label].append(name)
        names: dict[str, str] = {}
        for name, entry in entries.items():
            entries[name] = entry._replace(
                label=names.setdefault(spelling(entry.label), entry.label)
            )
        self.proposed = dict(proposed)
        self._save(entries, given.missing)

    def _save(self, entries: dict[str, Entry], missing: dict[str, Entry]) -> None:
        self.given.save(entries, missing)
        self._publish()

    def _publish(self) -> None:
        old, new = self.entries, {n: e for n, e in self.given.entries.items() if e.answer}
        changed = [
            n for n in old.keys() | new.keys() if old.get(n, NOTHING)[:3] != new.get(n, NOTHING)[:3]
        ]
        self.keys = self.memo.keys_of(dict.fromkeys(e.label for e in new.values() if e.label))
        if changed:
            self.touched = self.touched | dict.fromkeys(changed, self.revision + 1)
            self.entries = new
            self.revision += 1
        self.stamps = self._stamps()
