"""Account for every file under a folder: as an image, or with why it is passed over."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ssl_siamese.data.images.pictures import has_pages
from ssl_siamese.errors import some

SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".gif", ".bmp"}
SUFFIXES |= {".ppm", ".pgm", ".pbm", ".avif", ".heic", ".heif", ".hif"}
LITTER = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
LITTER |= {"Thumbs.db", "desktop.ini"}


@dataclass
class Listing:
    """By id, which is the path from the root, with forward slashes. A folder's ends in one."""

    images: dict[str, Path] = field(default_factory=dict)
    passed_over: dict[str, str] = field(default_factory=dict)

    def notes(self) -> list[str]:
        """Say what is not read, a line for each cause."""
        by_cause = defaultdict(list)
        for name, cause in self.passed_over.items():
            by_cause[cause].append(name)
        notes = [
            f"Passed over {len(names):,} ({cause}): {some(names)}."
            for cause, names in by_cause.items()
        ]
        if paged := [name for name, path in self.images.items() if has_pages(path)]:
            notes.append(f"Only the first page is read of {len(paged):,}: {some(paged)}.")
        return notes


def list_files(root: Path) -> Listing:
    listing = Listing()
    for path, cause in _walk(root, []):
        name = as_text(path.relative_to(root).as_posix())
        if cause:
            listing.passed_over[name + "/" * os.path.isdir(path)] = cause  # noqa: PTH112
        else:
            listing.images[name] = path
    return listing


def has_image_suffix(name: str) -> bool:
    return Path(name).suffix.lower() in SUFFIXES


def as_text(name: str) -> str:
    """Spell out the bytes of a file's name that are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def composed(text: str) -> str:
    """macOS stores ``ä`` in a name as two characters, and a keyboard types it as one."""
    return unicodedata.normalize("NFC", text).strip()


def _walk(folder: Path, above: list[Path]) -> Iterator[tuple[Path, str | None]]:
    above = [*above, folder.resolve()]
    for path in sorted(folder.iterdir()):
        try:
            if path.name.startswith(".") or path.name in LITTER:
                yield path, "hidden, or left by a system"
            elif not path.is_dir():
                yield path, _why_no_image(path)
            elif path.resolve() in above:
                yield path, "a link that leads back up"
            elif (path / "job.json").exists() and (path / "config.yaml").exists():
                yield path, "a run's folder"
            else:
                yield from list(_walk(path, above)) or [(path, "an empty folder")]
        except OSError as error:
            yield path, f"cannot be opened: {error.strerror}"


def _why_no_image(path: Path) -> str | None:
    if not has_image_suffix(path.name):
        return f"we read no {as_text(path.suffix.lower())}" if path.suffix else "no extension"
    # A broken link counts as an image, so that a labeled one is an error.
    return None if path.is_file() or not path.exists() else "not a regular file"
