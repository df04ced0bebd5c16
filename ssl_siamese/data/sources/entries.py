"""What a user has said of an image, and the columns in which our tables carry that on."""

import hashlib
from pathlib import Path
from typing import NamedTuple

PICKED = ("suggested", "random", "corrected", "reviewed")
# Of an image with no label: it is of none of the classes, or was skipped.
STATUSES = ("none", "skipped")
# The status of our own guess that it is of none, which is no answer.
NO_CLASS = "no class"
# `was` repeats the label, so a spreadsheet changes both alike, as when it makes a date of `1-2`.
# `check` holds the picture's mark and the answer, in a form that no spreadsheet changes.
CARRIED = ["status", "split", "group", "was", "check"]
MARKED_BYTES = 1 << 16
UNCOMPRESSED = {".bmp", ".tif", ".tiff", ".ppm", ".pgm", ".pbm"}


class Entry(NamedTuple):
    """A class, or else a status, or neither.

    Attributes:
        split: ``test`` or ``validation``, if it is held out.
        group: Shared by images that belong together, such as one patient's.
        mark: Of the file that the answer was given to.
        taken: Digests of the last few other tables, each with its answer that was taken up.
    """

    label: str = ""
    picked: str = ""
    status: str = ""
    split: str = ""
    group: str = ""
    mark: str = ""
    taken: str = ""

    @property
    def answer(self) -> str:
        return f"={self.label}" if self.label else self.status

    def answered(self, other: "Entry") -> "Entry":
        """Return it with the answer of ``other``."""
        return self._replace(label=other.label, picked=other.picked, status=other.status)

    def carried(self) -> list[str]:
        check = f"{self.mark}:{self.answer}" if self.mark else ""
        return [self.status, self.split, self.group, self.label, check]


NOTHING = Entry()


def mark_of(file: Path, is_exact: bool = True) -> str:
    """Return its size and a digest. Of a compressed file, the ends and the middle tell enough."""
    try:
        size, digest = file.stat().st_size, hashlib.sha256()
        with file.open("rb") as opened:
            if is_exact and file.suffix.lower() in UNCOMPRESSED:
                digest.update(hashlib.file_digest(opened, "sha256").digest())
            for start in (0, size // 2, max(0, size - MARKED_BYTES)):
                opened.seek(start)
                digest.update(opened.read(MARKED_BYTES))
    except OSError:
        return ""
    return f"{size}x{digest.hexdigest()[:12]}"
