"""``ssl-siamese features``: fill the cache for a folder. Start as many as you have machines."""

import logging
import time
from argparse import Namespace
from contextlib import closing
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
    setup = Setup(options.backbone, options.data_dir, options.device, options.precision)
    images = list_files(options.folder).images
    if not images:
        raise InputError(f"{options.folder} holds no images")
    names, files, cache, done = list(images), list(images.values()), setup.cache, 0
    keep_freed_memory()
    with logging_to_terminal():
        backbone = setup.backbone_for(files)
        training = _training_files(options.folder) or files
        if patterns := PatternLearner(backbone, training, cache).patterns(counting):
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
                list(encode_through(cache, chunk, THUMBNAILS))  # A run looks for copies by these.
                advance(len(rows))
        if not done:
            raise InputError("none of the images can be read")
        log.info(f"The {backbone.precision} features of {done:,} images are in %s.", cache.folder)
        log.info(f"Took {time.monotonic() - options.started:,.0f} s.")
    return 0


def _training_files(folder: Path) -> list[Path]:
    """A run takes its patterns from these."""
    try:
        collection = Collection.read(folder, None, "auto", ())
    except InputError:  # Its layout needs options, which only a run has.
        return []
    return [collection.listing.images[name] for name in collection.ids]
