"""Find the images under a folder, and pass over what systems and tools leave there."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

# HEIC and JPEG XL cannot be read. They are found so that the user is told of them.
SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".gif", ".bmp"}
SUFFIXES |= {".ppm", ".pgm", ".pbm", ".avif", ".heic", ".heif", ".jxl"}
LITTER = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def find_images(root: Path) -> dict[str, Path]:
    """Return the images by their ids: their paths from ``root``, with forward slashes."""
    return {as_text(path.relative_to(root).as_posix()): path for path in _walk(root, [])}


def has_image_suffix(name: str) -> bool:
    return Path(name).suffix.lower() in SUFFIXES


def as_text(name: str) -> str:
    """Spell out the bytes of a file's name that are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def composed(text: str) -> str:
    """macOS stores ``ä`` in a name as two characters, and a keyboard types it as one."""
    return unicodedata.normalize("NFC", text).strip()


def _walk(folder: Path, above: list[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # A link that leads back up.
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name in LITTER:
            continue
        if path.is_dir():
            ours = (path / "job.json").exists() or (not above and path.name == "outputs")
            yield from () if ours else _walk(path, [*above, real])
        elif has_image_suffix(path.name) and (path.is_file() or not path.exists()):
            yield path  # A broken link too, to be named as unreadable.
