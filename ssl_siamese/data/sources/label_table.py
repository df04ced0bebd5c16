"""Read the labels of one table: a user's own, or one of ours that they may have changed."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from ssl_siamese.data.classes import means_missing, means_no_label
from ssl_siamese.data.sources.entries import NO_CLASS, PICKED, STATUSES, Entry, mark_of
from ssl_siamese.data.sources.file_names import FileNames
from ssl_siamese.data.sources.image_files import Listing, composed
from ssl_siamese.data.sources.layout import role
from ssl_siamese.data.sources.sheets import Sheet, open_sheet
from ssl_siamese.errors import InputError, some

GUESSED = ("pseudo", "predicted")
PAGES_COLUMNS = ["file", "label", "picked", "status"]
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
PURPOSES = {"file": "files", "label": "labels", "split": "the split", "group": "groups"}


@dataclass
class LabelTable:
    """What a table says, by id.

    Attributes:
        changed: The rows that the user has filled in or changed, with the answer that was there.
        missing: By the name in the table, the answers whose pictures are gone or replaced.
        has_guesses, is_pages: Whether it is a table of ours, of either kind.
        path: Where it lies.
        run: The folder of the run whose model made it, if it says.
    """

    entries: dict[str, Entry] = field(default_factory=dict)
    changed: dict[str, str] = field(default_factory=dict)
    missing: dict[str, Entry] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    has_guesses: bool = False
    is_pages: bool = False
    path: Path = Path()
    run: str = ""

    @property
    def labels(self) -> dict[str, str]:
        return {name: entry.label for name, entry in self.entries.items() if entry.label}


class TableReader:
    """Reads any number of tables about the images of one folder."""

    def __init__(self, listing: Listing, root: Path) -> None:
        self.listing, self.root, self.names = listing, root, FileNames(listing.images, root)
        self.folders = {composed(part) for name in listing.images for part in name.split("/")[:-1]}
        self._mark = cache(lambda name: mark_of(listing.images[name]))

    def read(self, path: Path, strict: bool = True, with_guesses: bool = False) -> LabelTable:
        """In a table that we wrote, a guess counts only if it was changed, or ``with_guesses``.

        If ``strict``, a label for an image that is not there is an error, unless we wrote it.
        """
        sheet, counts = open_sheet(path, self.names), Counter[str]()
        is_pages = sheet.columns[:4] == PAGES_COLUMNS
        table = LabelTable(has_guesses="guess" in sheet.columns, is_pages=is_pages, path=path)
        rows = {
            f"{path}, line {line}": _by_column(path, line, sheet, row) for line, row in sheet.rows
        }
        as_written = _as_written(rows.values())
        for where, row in rows.items():
            entry, seen = self._entry(where, row, as_written, is_pages, with_guesses, counts)
            if _was_guessed(where, row) and not with_guesses:
                entry = _correction(entry, row, counts)
            if entry == Entry() and not seen:
                continue
            is_kept = entry.mark and seen == entry.answer
            if name := self._image(
                where, row["file"], entry, strict and not (is_kept or is_pages), is_pages
            ):
                _add(where, table, name, entry)
            elif entry.answer:
                table.missing[name := row["file"]] = entry
            # An earlier release's table does not tell its given rows from the user's changes.
            is_older = "was" not in row and row.get("guess") == "" and not _is_guess(row)
            if name and seen != entry.answer and not is_older:
                table.changed[name] = seen
        self._follow(table, set(as_written.values()))
        table.run = next(filter(None, (row.get("run") for row in rows.values())), "")
        if not (table.has_guesses or is_pages):
            _require_one_label_each(path, set(table.labels.values()) - self.folders)
        table.notes += self._describe(path, sheet, table, counts)
        return table

    def _entry(
        self,
        where: str,
        row: dict[str, str],
        as_written: dict[str, str],
        is_pages: bool,
        with_guesses: bool,
        counts: Counter[str],
    ) -> tuple[Entry, str]:
        """Return what a row says, and the answer that we wrote in it."""
        label = as_written.get(row["label"], composed(row["label"]))
        mark, _, seen = row.get("check", "").partition(":") if "was" in row else ("", "", "")
        is_class = label in self.folders or label in as_written.values()
        is_class |= label == row.get("guess") or (is_pages and not label.startswith("#"))
        if (means_no_label(label) and label != "-1") or (means_missing(label) and not is_class):
            counts[f"rows of {label!r}, read as unlabeled"] += bool(label)
            label = ""
        picked, status = (row.get(key, "").casefold() for key in ("picked", "status"))
        if picked not in ("", *PICKED):
            counts[f"with a picked such as {row['picked']!r}, unread"] += 1
        if status == NO_CLASS and (with_guesses or not _is_guess(row)):
            status = "none"
        status = status if status in STATUSES else ""
        # Beside a label that we wrote, a status is the newer word.
        if status and (
            seen == f"={label}" or (_is_guess(row) and row["label"] == row.get("guess"))
        ):
            label = ""
        split, group = _split(where, row.get("split", "")), row.get("group", "")
        label = "" if split == "pool" else label
        held_out = split if label and split in ("test", "validation") else ""
        picked, group = picked * (picked in PICKED), "" if means_missing(group) else group
        status, taken = "" if label else status, row.get("taken", "").removeprefix("is")
        return Entry(
            label, picked * bool(label or status), status, held_out, group, mark, taken
        ), seen

    def _image(
        self, where: str, file: str, entry: Entry, strict: bool, is_pages: bool
    ) -> str | None:
        found = self.names.named(file) if file else []
        is_exact = composed(file) in self.names.exact
        if entry.mark:
            return found[0] if is_exact and self._mark(found[0]) == entry.mark else None
        if not (strict and entry.label):
            return found[0] if len(found) == 1 and (is_exact or not is_pages) else None
        if not found:
            unread = FileNames(self.listing.passed_over, self.root).named(file)
            cause = f" ({self.listing.passed_over[unread[0]]})" if unread else ""
            raise InputError(f"{where}: there is no image {file!r} in {self.root}{cause}")
        if len(found) > 1:
            raise InputError(f"{where}: {file!r} could be {found[0]} or {found[1]}")
        return found[0]

    def _follow(self, table: LabelTable, classes: set[str]) -> None:
        """A label follows its picture to a new name, unless that is a move between classes."""
        for file, entry in list(table.missing.items()):
            if not entry.mark or entry.label in file.split("/")[:-1]:
                continue
            for name in self._by_size.get(entry.mark.partition("x")[0], []):
                is_free = name not in table.entries or not table.entries[name].answer
                if (
                    is_free
                    and classes.isdisjoint(name.split("/")[:-1])
                    and self._mark(name) == entry.mark
                ):
                    table.entries[name] = table.missing.pop(file)
                    table.changed |= (
                        {name: table.changed.pop(file)} if file in table.changed else {}
                    )
                    break

    @cached_property
    def _by_size(self) -> dict[str, list[str]]:
        by_size = defaultdict(list)
        for name, file in self.listing.images.items():
            by_size[str(file.exists() and file.stat().st_size)].append(name)
        return by_size

    def _describe(
        self, path: Path, sheet: Sheet, table: LabelTable, counts: Counter[str]
    ) -> list[str]:
        pairs = zip(sheet.columns, sheet.headings, strict=False)
        taken = [f"{heading!r} for {PURPOSES[name]}" for name, heading in pairs if name in PURPOSES]
        parts = [f"{len(table.labels):,} labels"]
        parts += [f"{count:,} {what}" for what, count in counts.items() if count][:6]
        notes = [
            f"{path}: {', '.join(parts)}, in {len(sheet.rows):,} rows. Columns: {', '.join(taken)}."
        ]
        missing = table.missing.keys() - table.labels.keys()
        replaced = sorted(name for name in missing if composed(name) in self.names.exact)
        if replaced:
            notes.append(
                f"Warning: these are other pictures than were labeled: {some(replaced)}. Their "
                "labels are not used. If they were only edited, empty their cells under check."
            )
        if gone := sorted(missing.difference(replaced)):
            notes.append(f"Labels are kept of images that are gone: {some(gone)}.")
        if "confidence" in sheet.columns and not table.has_guesses:
            notes.append(
                f"Warning: {path} has confidences but no column guess, so corrections cannot be "
                "told from guesses. "
                + (
                    "Set source to given in each row that you have corrected."
                    if "source" in sheet.columns
                    else "Every label counts as given: empty those that nobody has checked."
                )
            )
        return notes


def _add(where: str, table: LabelTable, name: str, entry: Entry) -> None:
    first = table.entries.setdefault(name, entry)
    if entry.label and first.label not in ("", entry.label) and not (entry.mark or first.mark):
        raise InputError(f"{where}: {name} has two labels, {first.label!r} and {entry.label!r}")
    if entry.label and first.label and entry.split != first.split:
        raise InputError(f"{where}: {name} is on both sides of the split")
    if entry.answer and not first.label:
        table.entries[name] = entry


def _as_written(rows: Collection[dict[str, str]]) -> dict[str, str]:
    """Return each class's name, by what a spreadsheet may have made of it."""
    names = defaultdict(set)
    for row in rows:
        if row.get("was") and (name := row.get("check", "").partition(":=")[2]):
            names[row["was"]].add(name)
    for row in rows:  # Where it has made one of two names, only the row itself can tell.
        if len(names.get(row["label"], ())) > 1 and row["label"] == row["was"]:
            row["label"] = row["check"].partition(":=")[2]
    return {was: name for was, (name, *others) in names.items() if not others}


def _split(where: str, cell: str) -> str | None:
    if (part := role(cell)) not in ("train", "validation", "test", "pool") and not means_missing(
        cell
    ):
        raise InputError(
            f"{where}: the split {cell!r} is none of train, validation, test and unlabeled. "
            "If that column means something else, rename it"
        )
    return part


def _is_guess(row: dict[str, str]) -> bool:
    return row.get("source", "").casefold() in GUESSED


def _was_guessed(where: str, row: dict[str, str]) -> bool:
    source = row.get("source", "").casefold()
    if source not in ("", "given", *GUESSED) and row["label"] and row["label"] == row.get("guess"):
        raise InputError(
            f"{where}: the label is our guess, and its source is {row['source']!r}. "
            "Write given if you have checked it, or else predicted"
        )
    return _is_guess(row)


def _correction(entry: Entry, row: dict[str, str], counts: Counter[str]) -> Entry:
    """Return what is left of a guessed row: the user's answer, if they have changed ours."""
    guess = row.get("guess", row["label"])
    if entry.status or (entry.label and composed(row["label"]) != composed(guess)):
        counts["of them corrections"] += 1
        return entry._replace(picked="corrected")
    counts["guesses that stay guesses"] += bool(entry.label)
    return Entry(group=entry.group)


def _by_column(path: Path, line: int, sheet: Sheet, cells: list[str]) -> dict[str, str]:
    where, columns = f"{path}, line {line}", sheet.columns
    if any(cells[len(columns) :]):
        raise InputError(
            f"{where} has more than {len(columns)} cells: name the columns, and put "
            "quotes around text that holds the separator"
        )
    row = dict(zip(columns, cells + [""] * len(columns), strict=False))
    if row.get("check", "").partition(":=")[2] == row["label"]:
        return row  # A class folder's name, which may hold anything.
    if "\n" in row["label"]:
        raise InputError(f"{where}: a label runs over several lines")
    if CONTROL.search(row["label"]) and row["label"] != row.get("guess"):
        raise InputError(f"{where}: the label {row['label']!r} holds a control character")
    if re.match(r"""\{["']choices|\[("[^"]*"|'[^']*'|\d+)[, ]+["'\d].*\]$""", row["label"]):
        raise InputError(f"{where}: an image takes one label, not {row['label']}")
    return row


def _require_one_label_each(path: Path, labels: set[str]) -> None:
    """A name may hold a comma. It is a list if its parts also stand alone, or mix freely."""
    for separator in ";|,":
        lists = {name: [part.strip() for part in name.split(separator)] for name in sorted(labels)}
        uses = Counter(part for parts in lists.values() for part in set(parts))
        for label, parts in lists.items():
            alone, shared = [part in labels for part in parts], [uses[part] > 1 for part in parts]
            is_prose = separator == "," and ", " in label
            is_list = any(alone) and all(shared) if is_prose else any(shared)
            if len(parts) > 1 and is_list:
                raise InputError(
                    f"{path}: {label!r} is several labels, and an image takes one. "
                    f"If it is one class, name it without {separator!r}"
                )
