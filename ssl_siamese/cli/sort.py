"""``ssl-siamese sort``: copy images into a folder for each class, by a table."""

import logging
from argparse import Namespace
from collections import Counter
from pathlib import Path

from ssl_siamese.cli.terminal import counting, logging_to_terminal
from ssl_siamese.data.classes import require_one_spelling
from ssl_siamese.data.images.class_folders import (
    NO_CLASS_FOLDER,
    UNLABELED_FOLDER,
    folder_name,
    sort_into,
)
from ssl_siamese.data.sources.entries import NOTHING
from ssl_siamese.data.sources.folder import Folder
from ssl_siamese.data.sources.image_files import Listing, list_files
from ssl_siamese.data.sources.label_table import TableReader
from ssl_siamese.errors import InputError, some

log = logging.getLogger(__name__)


def run(options: Namespace) -> int:
    if options.to.resolve().is_relative_to(options.folder.resolve()):
        raise InputError(f"--to must lie outside {options.folder}, which is never changed")
    listing = list_files(options.folder)
    table = TableReader(listing, options.folder).read(options.labels, with_guesses=True)
    labels = table.labels
    require_one_spelling(labels.values())
    if not labels:
        raise InputError(f"{options.labels} gives no image a label")
    held_out = _held_out(options.folder, listing) - labels.keys()
    folders = {
        file: folder_name(labels.get(name, ""), table.entries.get(name, NOTHING).status == "none")
        for name, file in listing.images.items()
        if name not in held_out and file.exists()
    }
    with logging_to_terminal():
        if held_out:
            log.info(f"{len(held_out):,} test or validation images are not copied.")
        for name in (name for name, file in listing.images.items() if not file.exists()):
            log.warning("Skipped %s: a broken link.", name)
        with counting("Copying", len(folders)) as advance:
            copies = sort_into(options.to, folders, advance)
        for note in (*table.notes[1:], *listing.notes()):
            log.info("%s", note)
        if others := sorted(map(str, set(list_files(options.to).images.values()) - copies)):
            log.warning("Warning: images from before remain: %s.", some(others))
        sizes = Counter(folders.values())
        rest = {
            name: sizes.pop(name) for name in (NO_CLASS_FOLDER, UNLABELED_FOLDER) if name in sizes
        }
        parts = [f"{sizes.total():,} images into {len(sizes)} classes"]
        parts += [f"{count:,} into {name}/" for name, count in rest.items()]
        log.info("Copied %s: %s", ", and ".join(parts), options.to)
    return 0


def _held_out(root: Path, listing: Listing) -> set[str]:
    try:
        places = Folder(path=str(root), n_labeled=1).places(root, listing)[0]
    except InputError:  # The table alone says what its images are.
        return set()
    return {name for name, place in places.items() if place.part != "train"}
