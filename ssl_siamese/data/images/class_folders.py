"""Copy images into a folder for each class, and overwrite nothing."""

import filecmp
import re
import shutil
from pathlib import Path


def copy_into_class(file: Path, root: Path, label: str) -> Path:
    """Copy under a name that is free, unless the same image is there already."""
    folder = root / _folder_name(label)
    folder.mkdir(parents=True, exist_ok=True)
    target, number = folder / file.name, 1
    while target.exists() or target.is_symlink():
        if target.is_file() and filecmp.cmp(file, target, shallow=False):
            return target
        number += 1
        target = folder / f"{file.stem} ({number}){file.suffix}"
    shutil.copy2(file, target)
    return target


def _folder_name(label: str) -> str:
    """Spell out, as in a web address, what a folder's name cannot hold."""
    unsafe = r'[%/\\:*?"<>|\x00-\x1f]|^\.|\.$'
    return re.sub(unsafe, lambda found: f"%{ord(found[0]):02X}", label) or "unlabeled"
