"""Read a CSV of file and label, as spreadsheets save it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from ssl_siamese.data.image_files import composed, has_image_suffix
from ssl_siamese.errors import InputError
from ssl_siamese.spreadsheets import unescape

# The likeliest first, in lower case and without spaces or underscores.
FILE_HEADINGS = ("file", "filename", "filepath", "path", "imagepath", "image", "id", "imageid")
LABEL_HEADINGS = ("label", "labels", "class", "classname", "category")
# What label_next.csv says in its column "picked".
PICKED = ("suggested", "random")
DELIMITERS = ",;\t|"

# A line's number, and its cells.
Row = tuple[int, list[str]]
Entry = tuple[int, str, str, str]
# The rows below the heading, the columns of file and label, how many there are, and "picked".
Columns = tuple[list[Row], int, int, int, int | None]


def read_label_table(
    path: Path, ids: Collection[str], root: Path
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the labels that the table gives to the images ``ids``, and how those were picked."""
    images = _Images(ids, root)
    labels: dict[str, str] = {}
    picked: dict[str, str] = {}
    for line, file, label, how in _entries(path, images):
        if not label:
            continue
        where, found = f"{path}, line {line}", images.named(file)
        if not found:
            raise InputError(f"{where}: there is no image {file!r} in {root}")
        if len(found) > 1:
            raise InputError(f"{where}: {file!r} could be {found[0]} or {found[1]}")
        if labels.setdefault(found[0], label) != label:
            raise InputError(f"{where}: {file} has two labels, {labels[found[0]]!r} and {label!r}")
        if how in PICKED:
            picked[found[0]] = how
    return labels, picked


class _Images:
    """Finds an image by its id, by a path through the root, or by the end of its id."""

    def __init__(self, ids: Collection[str], root: Path) -> None:
        self.root_name = composed(root.absolute().name)
        self.exact = {composed(name): name for name in ids}
        self.endings = defaultdict(list)
        for key, name in self.exact.items():
            parts = key.casefold().split("/")
            for ending in ("/".join(parts[start:]) for start in range(len(parts))):
                self.endings[ending].append(name)
                self.endings[ending.rpartition(".")[0]].append(name)

    def named(self, cell: str) -> list[str]:
        key = composed(cell)
        parts = PurePosixPath(key.replace("\\", "/")).parts
        below_root = [parts[at + 1 :] for at, part in enumerate(parts) if part == self.root_name]
        for candidate in (key, *map("/".join, [parts, *below_root])):
            if candidate in self.exact:
                return [self.exact[candidate]]
        return self.endings.get("/".join(parts).casefold(), [])


def _entries(path: Path, images: _Images) -> list[Entry]:
    """Return each row's line, file, label, and how it was picked."""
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
            if columns := find_columns(rows, images):
                return _cells(path, *columns)
    raise InputError(f"{path} {problem}")


def _by_heading(rows: list[Row], images: _Images) -> Columns | None:
    for at, (_, cells) in enumerate(rows[:50]):
        names = [re.sub(r"[\s_-]", "", cell.casefold()) for cell in cells]
        file, label = (
            next((names.index(heading) for heading in headings if heading in names), None)
            for headings in (FILE_HEADINGS, LABEL_HEADINGS)
        )
        if file is not None and label is not None:
            if names.count(names[label]) > 1:
                raise InputError(f"dataset.labels has two columns named {cells[label]!r}")
            below = [row for row in rows[at + 1 :] if row[1] != cells]
            picked = names.index("picked") if "picked" in names else None
            return below, file, label, len(cells), picked
    return None


def _by_content(rows: list[Row], images: _Images) -> Columns | None:
    """With no heading that we know, take two columns from the first row that names an image."""
    for at, (_, cells) in enumerate(rows[:50]):
        if len(cells) >= 2 and (has_image_suffix(cells[0]) or images.named(cells[0])):
            return rows[at:], 0, 1, 2, None
    return None


def _cells(
    path: Path, rows: list[Row], file: int, label: int, width: int, picked: int | None
) -> list[Entry]:
    entries = []
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(
                f"{path}, line {line} has more than {width} cells: name the columns, and put "
                "quotes around text that holds the separator"
            )
        padded = cells + [""] * width
        if "\n" in padded[label]:
            raise InputError(f"{path}, line {line}: a label runs over several lines")
        how = "" if picked is None else padded[picked].casefold()
        entries.append((line, padded[file], composed(padded[label]), how))
    return entries
