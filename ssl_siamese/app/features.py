"""A collection's features, a part at a time, so that labeling can start early."""

import logging
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ssl_siamese.app.collection import Collection
from ssl_siamese.config.build import build_recipe
from ssl_siamese.config.compose import shipped_settings
from ssl_siamese.data.cache.cached_encoding import cached_share, encode_through
from ssl_siamese.data.cache.feature_cache import FeatureCache
from ssl_siamese.data.corpus import Corpus, Samples
from ssl_siamese.data.images.copies import shrunk, without_leaks
from ssl_siamese.data.images.encoding import Counting
from ssl_siamese.data.images.reading import Reading
from ssl_siamese.data.images.survey import survey
from ssl_siamese.engine.recipe import Recipe
from ssl_siamese.errors import InputError
from ssl_siamese.hardware import pick_device
from ssl_siamese.io.storage import default_data_dir
from ssl_siamese.labeling import UNLABELED
from ssl_siamese.models.backbones.adapted import AdaptedBackbone, PatternLearner
from ssl_siamese.models.backbones.backbone import Backbone
from ssl_siamese.models.backbones.precision import with_precision

log = logging.getLogger(__name__)

FILES_AT_ONCE = 16
FIRST_PART, GROWTH = 32, 1.5
# Before the first part is shown, and at least between two. Cached features then come all at once.
PATIENCE = 3
MOSTLY = 0.9


@dataclass(frozen=True)
class Setup:
    """What the user has set. All else is a folder's default recipe, as in ``train``."""

    backbone: str | None = None
    data_dir: str | None = None
    device: str = "auto"
    backbone_precision: str | None = None
    bands: Sequence[int] | None = None

    @classmethod
    def of(cls, options: Namespace) -> "Setup":
        return cls(
            options.backbone, options.data_dir, options.device, options.precision, options.bands
        )

    def __post_init__(self) -> None:
        pick_device(self.device, "--device")

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value and key != "bands"}

    @cached_property
    def recipe(self) -> Recipe:
        return build_recipe(shipped_settings({"dataset": "folder"}) | self.settings)

    @cached_property
    def cache(self) -> FeatureCache:
        return FeatureCache.within(self.data_dir or default_data_dir())

    def reading_of(self, collection: Collection) -> Reading:
        try:
            return survey(collection.files, self.bands, self.cache, for_backbone=True)
        except InputError as error:
            text = str(error).replace("dataset.bands=[3,2,1]", "--bands 3 2 1")
            raise InputError(text.replace("dataset.bands", "--bands")) from error

    def backbone_for(self, files: list[Path], reading: Reading) -> Backbone:
        recipe, data_dir = self.recipe, self.cache.folder.parent
        backbone = Backbone(str(recipe.backbone), tiles=recipe.tiles, data_dir=data_dir)
        backbone.to(pick_device(self.device)).reading = reading
        return with_precision(backbone, recipe.backbone_precision, self.cache, files)


def growing_corpus(
    collection: Collection, first: list[str], setup: Setup, reading: Reading, counting: Counting
) -> Iterator[Corpus]:
    """Yield ever more of the images: the ``first``, and a random sample. The last knows copies."""
    images, ids = collection.listing.images, collection.ids
    with counting("Loading the backbone", 0):
        backbone = setup.backbone_for(list(images.values()), reading)
    early = set(first)
    order = [ids[row] for row in np.random.default_rng(0).permutation(len(ids))]
    order.sort(key=lambda name: name not in early)
    features: dict[str, Tensor] = {}
    skipped: dict[str, str] = {}

    def so_far() -> Corpus:
        names = [name for name in ids if name in features]
        inputs = torch.stack([features[name] for name in names])
        labels, files = torch.full((len(names),), UNLABELED), [images[name] for name in names]
        return Corpus(
            [], Samples(inputs, labels, names, files), skipped=dict(skipped), reading=reading
        )

    due, shown = FIRST_PART + min(len(early), FIRST_PART), time.monotonic()
    with counting("Reading images", len(ids)) as advance:
        for start in range(0, len(order), FILES_AT_ONCE):
            names = order[start : start + FILES_AT_ONCE]
            found = encode_through(setup.cache, [images[name] for name in names], backbone)
            for name, item in zip(names, found, strict=True):
                if isinstance(item, Tensor):
                    features[name] = item
                else:
                    skipped[name] = str(item)
                    log.warning("Skipped %s: %s.", name, item)
            advance(len(names))
            is_last = start + FILES_AT_ONCE >= len(order)
            if len(features) > 1 and (
                is_last or (len(features) >= due and time.monotonic() - shown > PATIENCE)
            ):
                yield so_far()
                due, shown = int(GROWTH * len(features)), time.monotonic()
    if len(features) < 2:
        raise InputError(f"fewer than two of the images in {collection.root} can be read")
    corpus = without_leaks(so_far(), partial(shrunk, cache=setup.cache, counting=counting))
    if corpus.copies and len(corpus.copies.exact.unique()) < 2:
        raise InputError(f"all the images in {collection.root} are the same")
    yield with_patterns(corpus, collection, backbone, setup.cache) or corpus


def with_patterns(
    corpus: Corpus, collection: Collection, backbone: Backbone, cache: FeatureCache
) -> Corpus | None:
    """Return it with the features that a run on these images has left in the cache, if one has."""
    if not (patterns := PatternLearner(backbone, collection.files, cache).cached()):
        return None
    adapted, pictures = AdaptedBackbone(backbone, patterns), corpus.train.originals
    if cached_share(cache, pictures, adapted) < MOSTLY:
        return None
    inputs = pad(corpus.train.inputs, (0, len(patterns.directions)))
    for row, item in enumerate(encode_through(cache, pictures, adapted)):
        if isinstance(item, Tensor):  # Or the file has gone since.
            inputs[row] = item
    train = replace(corpus.train, inputs=inputs)
    return replace(corpus, train=train, n_patterns=len(patterns.directions))
