"""``ssl-siamese features``: fill the cache for a folder. Start as many as you have machines."""

import logging
import time
from argparse import Namespace
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ssl_siamese.app.collection import Collection
from ssl_siamese.app.features import Setup
from ssl_siamese.cli.terminal import counting, logging_to_terminal
from ssl_siamese.data.cache.cached_encoding import encode_through
from ssl_siamese.data.images.copies import THUMBNAILS
from ssl_siamese.data.sources.image_files import list_files
from ssl_siamese.errors import InputError
from ssl_siamese.hardware import keep_freed_memory
from ssl_siamese.models.backbones.adapted import AdaptedBackbone, PatternLearner

log = logging.getLogger(__name__)


def run(options: Namespace) -> int:
    setup = Setup.of(options)
    images = list_files(options.folder).images
    if not images:
        raise InputError(f"{options.folder} holds no images")
    names, files, cache, done = list(images), list(images.values()), setup.cache, 0
    keep_freed_memory()
    with logging_to_terminal():
        collection = _collection(options.folder)
        backbone = setup.backbone_for(files, reading := setup.reading_of(collection))
        thumbnails = replace(THUMBNAILS, reading=reading)
        learner = options.adapt and PatternLearner(backbone, collection.files, cache)
        if learner and (patterns := learner.patterns(counting)):
            backbone = AdaptedBackbone(backbone, patterns)
        chunks = cache.chunks(backbone.key, files)
        with counting("Reading images", len(files)) as advance, closing(chunks):
            for rows in chunks:
                chunk = files[rows.start : rows.stop]
                for row, item in zip(rows, encode_through(cache, chunk, backbone), strict=True):
                    if isinstance(item, InputError):
                        log.warning("Skipped %s: %s.", names[row], item)
                    else:
                        done += 1
                list(encode_through(cache, chunk, thumbnails))  # A run looks for copies by these.
                advance(len(rows))
        if not done:
            raise InputError("none of the images can be read")
        log.info(f"The {backbone.precision} features of {done:,} images are in %s.", cache.folder)
        log.info(f"Took {time.monotonic() - options.started:,.0f} s.")
    return 0


def _collection(folder: Path) -> Collection:
    """A run takes its scale and its patterns from the training images."""
    try:
        return Collection.read(folder, None, "auto", (), is_labeled=True)
    except InputError:  # Its layout needs options, which only a run has.
        return Collection.read(folder, None, "flat", ())
