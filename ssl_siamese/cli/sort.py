"""``ssl-siamese sort``: copy images into a folder for each class, by a table."""

import logging
from argparse import Namespace
from pathlib import Path

from ssl_siamese.cli.terminal import counting, logging_to_terminal
from ssl_siamese.data.classes import require_one_spelling
from ssl_siamese.data.images.class_folders import copy_into_class
from ssl_siamese.data.sources.folder import Folder
from ssl_siamese.data.sources.image_files import Listing, list_files
from ssl_siamese.data.sources.label_table import read_label_table
from ssl_siamese.errors import InputError, some

log = logging.getLogger(__name__)


def run(options: Namespace) -> int:
    if options.to.resolve().is_relative_to(options.folder.resolve()):
        raise InputError(f"--to must lie outside {options.folder}, which is never changed")
    listing = list_files(options.folder)
    labels = read_label_table(options.labels, listing, options.folder, with_guesses=True).labels
    require_one_spelling(labels.values())
    if not labels:
        raise InputError(f"{options.labels} gives no image a label")
    held_out = _held_out(options.folder, listing) - labels.keys()
    images = {name: file for name, file in listing.images.items() if name not in held_out}
    with logging_to_terminal():
        if held_out:
            log.info(f"{len(held_out):,} test or validation images are not copied.")
        before = set(list_files(options.to).images.values()) if options.to.exists() else set()
        with counting("Copying", len(images)) as advance:
            for name, file in images.items():
                if file.exists():
                    before.discard(copy_into_class(file, options.to, labels.get(name, "")))
                else:
                    log.warning("Skipped %s: a broken link.", name)
                advance(1)
        for note in listing.notes():
            log.info("%s", note)
        if before:
            log.warning("Warning: images from before remain: %s.", some(sorted(map(str, before))))
        rest = len(images) - len(labels)
        log.info(
            f"Copied {len(labels):,} images into {len(set(labels.values()))} classes"
            + f", and {rest:,} with no label into unlabeled/" * bool(rest)
            + ": %s",
            options.to,
        )
    return 0


def _held_out(root: Path, listing: Listing) -> set[str]:
    try:
        places = Folder(path=str(root), n_labeled=1).places(root, listing)[0]
    except InputError:  # The table alone says what its images are.
        return set()
    return {name for name, place in places.items() if place.part != "train"}
