"""CSV files whose text stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ssl_siamese.storage import write_atomically

# A cell that a spreadsheet would run, after any apostrophes that the user's own text starts with.
_FORMULA = re.compile(r"'*(?!-\d+(\.\d+)?$)[=+\-@\t\r]")


def escape(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8"
) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    for row in (header, *rows):
        writer.writerow(escape(cell) if isinstance(cell, str) else cell for cell in row)
    write_atomically(path, text.getvalue().encode(encoding, errors="backslashreplace"))
