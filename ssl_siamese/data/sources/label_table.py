"""Read a CSV of file and label, as spreadsheets save it."""

import csv
import io
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ssl_siamese.data.classes import means_no_label
from ssl_siamese.data.sources.file_names import FileNames
from ssl_siamese.data.sources.image_files import Listing, composed, has_image_suffix
from ssl_siamese.errors import InputError
from ssl_siamese.io.tables import unescape

# The likeliest first, in lower case and without spaces or underscores.
FILE_HEADINGS = ("file", "filename", "filepath", "path", "imagepath", "image", "id", "imageid")
LABEL_HEADINGS = ("label", "labels", "class", "classname", "category", "choice")
# What our own tables say in their columns "picked" and "source".
PICKED, GUESSED = ("suggested", "random", "corrected", "reviewed"), ("pseudo", "predicted")
# In the column "status" of a row with no label: it is of none of the classes, or was skipped.
STATUSES = ("none", "skipped")
TICKS = {"", "0", "1", "0.0", "1.0", "true", "false", "x"}
DELIMITERS = ",;\t|"
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")

# A line's number, and its cells.
Row = tuple[int, list[str]]


class Sheet(NamedTuple):
    """The rows below the heading, and the columns' names, such as ``file`` and ``label``."""

    rows: list[Row]
    columns: list[str]


@dataclass
class LabelTable:
    """By id, the given labels and how their images were picked. ``notes`` are for the user."""

    labels: dict[str, str] = field(default_factory=dict)
    picked: dict[str, str] = field(default_factory=dict)
    statuses: dict[str, str] = field(default_factory=dict)
    missing: dict[str, tuple[str, str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_label_table(
    path: Path, listing: Listing, root: Path, strict: bool = True, with_guesses: bool = False
) -> LabelTable:
    """In a table that we wrote, a guess counts only if it was changed, or ``with_guesses``.

    Unless ``strict``, the row of an image that is gone is kept in ``missing``: its label, picked
    and status.
    """
    names, table = FileNames(listing.images, root), LabelTable()
    sheet, guesses, corrections, marked, unknown = _sheet(path, names), 0, 0, [], []
    folders = {composed(folder) for name in listing.images for folder in name.split("/")[:-1]}
    for line, cells in sheet.rows:
        where = f"{path}, line {line}"
        row = _by_column(where, cells, sheet.columns)
        file, label, how = row["file"], composed(row["label"]), row.get("picked", "").casefold()
        status = row.get("status", "").casefold()
        if not strict and (label or status) and composed(file) not in names.exact:
            table.missing[file] = label, how, status
            continue
        if not label and status in STATUSES:
            table.statuses |= dict.fromkeys(names.named(file)[:1], status)
        if means_no_label(label) and not (label == "-1" and label in folders):
            marked += [label] if label else []
            continue
        if not with_guesses and _was_guessed(where, row):
            if label == composed(row.get("guess", label)):
                guesses += 1
                continue
            how, corrections = "corrected", corrections + 1
        found = names.named(file)
        if not found:
            unread = FileNames(listing.passed_over, root).named(file)
            cause = f" ({listing.passed_over[unread[0]]})" if unread else ""
            raise InputError(f"{where}: there is no image {file!r} in {root}{cause}")
        if len(found) > 1:
            raise InputError(f"{where}: {file!r} could be {found[0]} or {found[1]}")
        if (first := table.labels.setdefault(found[0], label)) != label:
            raise InputError(f"{where}: {file} has two labels, {first!r} and {label!r}")
        if how in PICKED:
            table.picked[found[0]] = how
        elif how:
            unknown.append(row["picked"])

    counts = [f"{len(table.labels):,} labels"]
    counts += [f"{corrections:,} of them corrections"] * bool(corrections)
    counts += [f"{guesses:,} guesses that stay guesses"] * bool(guesses)
    counts += [f"{len(marked):,} rows of {word!r}, read as unlabeled" for word in marked[:1]]
    counts += [f"{len(unknown):,} with a picked such as {word!r}, unread" for word in unknown[:1]]
    table.notes.append(f"{path}: {', '.join(counts)}.")
    if "confidence" in sheet.columns and "guess" not in sheet.columns:
        table.notes.append(
            f"Warning: {path} has confidences but no column guess, so corrections cannot be told "
            "from guesses. "
            + (
                "Set source to given in each row that you have corrected."
                if guesses
                else "Every label counts as given: empty those that nobody has checked."
            )
        )
    return table


def _was_guessed(where: str, row: dict[str, str]) -> bool:
    source = row.get("source", "").casefold()
    if source not in ("", "given", *GUESSED) and row["label"] == row.get("guess"):
        raise InputError(
            f"{where}: the label is our guess, and its source is {row['source']!r}. "
            "Write given if you have checked it, or else predicted"
        )
    return source in GUESSED


def _sheet(path: Path, names: FileNames) -> Sheet:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as “CSV UTF-8”") from None
    problem = "has no columns named file and label. Its first row should be: file,label"
    for find_columns in (_by_heading, _by_content):
        for delimiter in DELIMITERS:
            reader = csv.reader(
                io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True
            )
            try:
                rows = [(reader.line_num, [unescape(cell.strip()) for cell in r]) for r in reader]
            except csv.Error as error:
                if delimiter in text:
                    problem = f"has a stray quote by line {reader.line_num} ({error})"
                continue
            if sheet := find_columns(path, rows, names):
                return sheet
    raise InputError(f"{path} {problem}")


def _by_heading(path: Path, rows: list[Row], names: FileNames) -> Sheet | None:
    for at, (_, cells) in enumerate(rows[:50]):
        columns = [re.sub(r"[\s_-]", "", cell.casefold()) for cell in cells]
        if columns in (["id", "cause"], ["id", "copyof", "kind"]):
            raise InputError(f"{path} is a run's list of files: add a column named label to it")
        file, label = (
            next((columns.index(heading) for heading in headings if heading in columns), None)
            for headings in (FILE_HEADINGS, LABEL_HEADINGS)
        )
        if file is not None and label is not None:
            if columns.count(columns[label]) > 1:
                raise InputError(f"{path} has two columns named {cells[label]!r}")
            columns = ["" if name in ("file", "label") else name for name in columns]
            columns[file], columns[label] = "file", "label"
            return Sheet([row for row in rows[at + 1 :] if row[1] != cells], columns)
    return None


def _by_content(path: Path, rows: list[Row], names: FileNames) -> Sheet | None:
    """With no heading that we know, take two columns from the first row that looks like data."""
    wide = [row for row in rows[:50] if len(row[1]) >= 2]
    first = next((r for r in wide if has_image_suffix(r[1][0]) or names.named(r[1][0])), None)
    if first is None:
        return None
    below = rows[rows.index(first) :]
    values = {value.casefold() for _, cells in below for value in cells[1:]}
    if values <= TICKS and any(any(cells[2:]) for _, cells in below):
        raise InputError(
            f"{path} has a column for each class (one-hot). It needs one column, named label, "
            "that holds each image's class"
        )
    # A row above is no heading if it has one of the labels, or an id of the same make.
    makes = {_make(cells[0]) for _, cells in below if cells}
    above = [
        (line, cells)
        for line, cells in wide[: wide.index(first)]
        if all(cells[:2])
        and cells[:2] != ["0", "1"]  # As pandas heads its columns.
        and (cells[1].casefold() in values or _make(cells[0]) in makes)
    ]
    return Sheet(above + below, ["file", "label"])


def _make(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _by_column(where: str, cells: list[str], columns: list[str]) -> dict[str, str]:
    if any(cells[len(columns) :]):
        raise InputError(
            f"{where} has more than {len(columns)} cells: name the columns, and put "
            "quotes around text that holds the separator"
        )
    row = dict(zip(columns, cells + [""] * len(columns), strict=False))
    if "\n" in row["label"]:
        raise InputError(f"{where}: a label runs over several lines")
    if CONTROL.search(row["label"]):
        raise InputError(f"{where}: the label {row['label']!r} holds a control character")
    if row["label"].startswith('{"choices"'):
        raise InputError(f"{where}: an image takes one label, not {row['label']}")
    return row
