"""Open a table as people and tools save it, and find its columns of files and labels."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ssl_siamese.data.sources.file_names import FileNames
from ssl_siamese.data.sources.image_files import has_image_suffix
from ssl_siamese.errors import InputError, require_extra
from ssl_siamese.io.tables import unescape

# The likeliest first, in lower case and without spaces or underscores.
FILE_HEADINGS = ("file", "filename", "filepath", "path", "imagepath", "image", "id", "imageid")
LABEL_HEADINGS = ("label", "labels", "class", "classname", "category", "choice")
TICKS = {"", "0", "1", "0.0", "1.0", "true", "false", "x"}
DELIMITERS = ",;\t|"
LONGEST_CELL = csv.field_size_limit()
TITLE_ROWS, SAMPLE_ROWS = 50, 200

# A line's number, and its cells.
Row = tuple[int, list[str]]


class Sheet(NamedTuple):
    """The rows below the heading, our names for the columns, and the user's own."""

    rows: list[Row]
    columns: list[str]
    headings: list[str]


def open_sheet(path: Path, names: FileNames) -> Sheet:
    """The file's ending says its format. Any other than ours is CSV."""
    problem = "has no columns named file and label. Its first row should be: file,label"
    readings = _readings(path)
    for find_columns in (_by_heading, _by_content):
        for rows in readings:
            if isinstance(rows, str):
                problem = rows
            elif sheet := find_columns(path, rows, names):
                return sheet
    raise InputError(f"{path} {problem}")


def _readings(path: Path) -> list[list[Row] | str]:
    """Return each way to read it as rows, or what is wrong with that way."""
    try:
        if read := READERS.get(path.suffix.lower()):
            rows = [(line, list(map(_as_text, cells))) for line, cells in enumerate(read(path), 1)]
            too_long = any(len(cell) > LONGEST_CELL for _, cells in rows for cell in cells)
        else:
            text = path.read_text(encoding="utf-8-sig")
            too_long = max(map(len, re.split("[\n,;\t]", text))) > LONGEST_CELL
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as “CSV UTF-8”, or .xlsx") from None
    except (OSError, ImportError):
        raise
    except Exception as error:  # Each format's library has its own.
        raise InputError(f"{path} cannot be read as {path.suffix}: {str(error)[:200]}") from error
    if too_long:
        raise InputError(f"{path} has a cell of more than {LONGEST_CELL:,} characters")
    return [rows] if read else [_split(text, mark) for mark in DELIMITERS if mark in text]


def _split(text: str, delimiter: str) -> list[Row] | str:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return [(reader.line_num, [unescape(cell.strip()) for cell in row]) for row in reader]
    except csv.Error as error:
        return f"has a stray quote by line {reader.line_num} ({error})"


def _json_lines(path: Path) -> Iterator[list[Any]]:
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    return _records([json.loads(line) for line in lines if line.strip()])


def _json(path: Path) -> Iterator[list[Any]]:
    content = json.loads(path.read_bytes())
    if isinstance(content, Mapping):
        content = [{"file": file, "label": label} for file, label in content.items()]
    return _records(content)


def _parquet(path: Path) -> Iterator[list[Any]]:
    require_extra("pyarrow", "tables", str(path))
    from pyarrow import parquet

    return _records(parquet.read_table(path).to_pylist())


def _workbook(path: Path) -> Iterator[tuple[Any, ...]]:
    require_extra("openpyxl", "tables", str(path))
    import openpyxl

    return openpyxl.load_workbook(path, data_only=True).worksheets[0].iter_rows(values_only=True)


READERS: dict[str, Any] = {".jsonl": _json_lines, ".ndjson": _json_lines, ".json": _json}
READERS |= {".parquet": _parquet, ".xlsx": _workbook}


def _records(records: list[Any]) -> Iterator[list[Any]]:
    if not all(isinstance(record, Mapping) for record in records):
        raise ValueError('it needs records, such as {"file": "a.jpg", "label": "cat"}')
    keys = list(dict.fromkeys(key for record in records for key in record))
    yield keys
    yield from ([record.get(key) for key in keys] for record in records)


def _as_text(value: Any) -> str:
    if isinstance(value, list) and len(value) < 2:
        return _as_text(next(iter(value), None))
    if isinstance(value, float) and value.is_integer():  # A column with gaps has no integers.
        value = int(value)
    return "" if value is None else unescape(str(value).strip())


def _by_heading(path: Path, rows: list[Row], names: FileNames) -> Sheet | None:
    for at, (_, cells) in enumerate(rows[:TITLE_ROWS]):
        columns = [re.sub(r"[\s_-]", "", cell.casefold()) for cell in cells]
        if columns in (["id", "cause"], ["id", "copyof", "kind"]):
            raise InputError(f"{path} is a run's list of files: add a column named label to it")
        label = next((columns.index(name) for name in LABEL_HEADINGS if name in columns), None)
        if label is None or any(map(has_image_suffix, cells)):
            continue
        below = [row for row in rows[at + 1 :] if row[1] != cells]
        if (file := _file_column(path, Sheet(below, columns, cells), label, names)) is None:
            continue
        if columns.count(columns[label]) > 1:
            raise InputError(f"{path} has two columns named {cells[label]!r}")
        columns = ["" if name in ("file", "label") else name for name in columns]
        columns[file], columns[label] = "file", "label"
        return Sheet(below, columns, cells)
    return None


def _file_column(path: Path, sheet: Sheet, label: int, names: FileNames) -> int | None:
    """Go by the values. A bare number may be a row's or a task's, so file names come first."""
    sample = [cells for _, cells in sheet.rows[:: 1 + len(sheet.rows) // SAMPLE_ROWS] if any(cells)]
    found: dict[int, list[list[str]]] = {}
    whole = []
    for at in range(len(sheet.columns)):
        values = ["".join(cells[at : at + 1]) for cells in sample]
        files = [names.named(value) if value else [] for value in values]
        # One that repeats a few names is a class or a count, not a list of images.
        is_list = 2 * len(set(values)) > len(values) or sheet.columns[at] in FILE_HEADINGS
        if at != label and is_list and 2 * sum(map(bool, files)) > len(files):
            found[at] = files
        if at != label and 2 * sum(map(has_image_suffix, values)) > len(values):
            whole.append(at)
    headed = [sheet.columns.index(name) for name in FILE_HEADINGS if name in sheet.columns]
    likely = [at for at in found if at in whole] or [at for at in headed if at in whole] or [*found]
    if "file" in sheet.columns and (named := sheet.columns.index("file")) in likely:
        return named
    likely = [at for at in likely if at in found] or likely[:1]
    # A whole path settles what a bare name leaves open.
    likely.sort(key=lambda at: sum(len(files) != 1 for files in found.get(at, [])))
    for other in likely[1:]:
        if any(
            a and b and not {*a} & {*b} for a, b in zip(found[likely[0]], found[other], strict=True)
        ):
            first, second = (sheet.headings[at] for at in sorted((likely[0], other)))
            raise InputError(
                f"{path}: the columns {first!r} and {second!r} could both name the images. "
                "Rename the right one to file"
            )
    return next(iter(likely + headed), None)


def _by_content(path: Path, rows: list[Row], names: FileNames) -> Sheet | None:
    """With no heading that we know, take two columns from the first row that looks like data."""
    wide = [row for row in rows[:TITLE_ROWS] if len(row[1]) >= 2]
    first = next((r for r in wide if has_image_suffix(r[1][0]) or names.named(r[1][0])), None)
    if first is None or has_image_suffix(first[1][1]):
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
    return Sheet(above + below, ["file", "label"], ["the first", "the second"])


def _make(name: str) -> str:
    return re.sub(r"\d+", "0", name)
