"""A collection's features, a part at a time, so that labeling can start early."""

import logging
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ssl_siamese.app.collection import Collection
from ssl_siamese.config import default_data_dir
from ssl_siamese.config.build import build_recipe
from ssl_siamese.config.compose import shipped_settings
from ssl_siamese.data.cache.cached_encoding import cached_share, encode_through
from ssl_siamese.data.cache.feature_cache import FeatureCache
from ssl_siamese.data.corpus import Corpus, Samples
from ssl_siamese.data.images.copies import thumbnails, without_leaks
from ssl_siamese.data.images.encoding import Counting
from ssl_siamese.engine.recipe import Recipe
from ssl_siamese.errors import InputError
from ssl_siamese.hardware import pick_device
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

    def __post_init__(self) -> None:
        pick_device(self.device, "--device")

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value}

    @cached_property
    def recipe(self) -> Recipe:
        return build_recipe(shipped_settings({"dataset": "folder"}) | self.settings)

    @cached_property
    def cache(self) -> FeatureCache:
        return FeatureCache.within(self.data_dir or default_data_dir())

    def backbone_for(self, files: list[Path]) -> Backbone:
        recipe = self.recipe
        backbone = Backbone(str(recipe.backbone), tiles=recipe.tiles).to(pick_device(self.device))
        return with_precision(backbone, recipe.backbone_precision, self.cache, files)


def growing_corpus(
    collection: Collection, first: list[str], setup: Setup, counting: Counting
) -> Iterator[Corpus]:
    """Yield ever more of the images: the ``first``, and a random sample. The last knows copies."""
    images, ids = collection.listing.images, collection.ids
    with counting("Loading the backbone", 0):
        backbone = setup.backbone_for(list(images.values()))
    early = set(first)
    order = [ids[row] for row in np.random.default_rng(0).permutation(len(ids))]
    order.sort(key=lambda name: name not in early)
    features: dict[str, Tensor] = {}
    skipped: dict[str, str] = {}

    def so_far() -> Corpus:
        names = [name for name in ids if name in features]
        inputs = torch.stack([features[name] for name in names])
        labels, files = torch.full((len(names),), UNLABELED), [images[name] for name in names]
        return Corpus([], Samples(inputs, labels, names, files), skipped=dict(skipped))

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
    corpus = without_leaks(so_far(), partial(thumbnails, cache=setup.cache, counting=counting))
    if corpus.copies and len(corpus.copies.exact.unique()) < 2:
        raise InputError(f"all the images in {collection.root} are the same")
    yield with_patterns(corpus, collection, backbone, setup.cache) or corpus


def with_patterns(
    corpus: Corpus, collection: Collection, backbone: Backbone, cache: FeatureCache
) -> Corpus | None:
    """Return it with the features that a run on these images has left in the cache, if one has."""
    files = [collection.listing.images[name] for name in collection.ids]
    if not (patterns := PatternLearner(backbone, files, cache).cached()):
        return None
    adapted, pictures = AdaptedBackbone(backbone, patterns), corpus.train.originals
    if cached_share(cache, pictures, adapted) < MOSTLY:
        return None
    inputs = list(encode_through(cache, pictures, adapted))
    if not all(map(torch.is_tensor, inputs)):
        return None
    train = replace(corpus.train, inputs=torch.stack(inputs))  # type: ignore[arg-type]
    return replace(corpus, train=train, n_patterns=len(patterns.directions))
