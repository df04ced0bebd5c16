"""What a user has said of an image, and the columns in which our tables carry that on."""

import hashlib
from pathlib import Path
from typing import NamedTuple

PICKED = ("suggested", "random", "corrected", "reviewed")
# Of an image with no label: it is of none of the classes, or was skipped.
STATUSES = ("none", "skipped")
# `was` repeats the label, so a spreadsheet changes both alike, as when it makes a date of `1-2`.
# `check` holds the picture's mark and the answer, in a form that no spreadsheet changes.
CARRIED = ["status", "split", "group", "was", "check"]
MARKED_BYTES = 1 << 16


class Entry(NamedTuple):
    """A class, or else a status, or neither.

    Attributes:
        split: ``test`` or ``validation``, if it is held out.
        group: Shared by images that belong together, such as one patient's.
        mark: Of the file that the answer was given to.
        taken: The last answer that was taken up from another table.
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


def mark_of(file: Path) -> str:
    """Return its size, and a digest of its two ends and its middle, which is quick for any size."""
    try:
        size, digest = file.stat().st_size, hashlib.sha256()
        with file.open("rb") as opened:
            for start in (0, size // 2, max(0, size - MARKED_BYTES)):
                opened.seek(start)
                digest.update(opened.read(MARKED_BYTES))
    except OSError:
        return ""
    return f"{size}x{digest.hexdigest()[:12]}"
