"""Find the images that are there more than once: the very same, or saved again, or trimmed."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, normalize

from ssl_siamese.data.cache.cached_encoding import encode_corpus
from ssl_siamese.data.cache.feature_cache import FeatureCache
from ssl_siamese.data.corpus import Copies, Corpus, Samples
from ssl_siamese.data.images.encoding import Counting, Pixels
from ssl_siamese.labeling.search.graph_neighbors import nearest_others

log = logging.getLogger(__name__)

NAMED = 5
THUMBNAILS = Pixels(1, 16, 16)
CANDIDATES = 8
# A near copy passes one of these: the correlation of the thumbnails, and the most that the two
# differ in pixels and in features. Those are parts of how neighbours usually differ, since a fixed
# camera makes all its pictures alike.
LIMITS = [
    (0.995, 0.01, 2),  # Resized, saved again or darkened.
    (0.95, 0.1, 0.2),  # Trimmed.
    (0.8, 0.5, 0.1),  # Shot again.
]


def without_leaks(corpus: Corpus, thumbnails: Callable[[Samples], Tensor] | None) -> Corpus:
    """Note the copies among the training images, and leave theirs out of the held-out sets.

    Args:
        thumbnails: Makes gray pictures by ``THUMBNAILS``. Without, only exact copies are found.
    """
    parts, train = corpus.parts, corpus.train
    exact = _first_equal(row for part in parts for row in part.inputs)
    groups = exact
    if thumbnails is not None:
        distinct, position = exact.unique(return_inverse=True)
        points = torch.cat([_points(part.inputs) for part in corpus.frozen.parts])[distinct]
        pictures = torch.cat([thumbnails(part) for part in parts])[distinct]
        groups = distinct[_near_groups(points, pictures)][position]

    of_train, *of_others = groups.split(list(map(len, parts)))
    kept = {}
    leaks: dict[str, str] = {}
    names = [name for name in ("test", "validation") if getattr(corpus, name)]
    for name, part, firsts in zip(names, parts[1:], of_others, strict=True):
        copied = firsts < len(train)
        leaks |= {part.ids[row]: train.ids[firsts[row]] for row in copied.nonzero()[:, 0].tolist()}
        kept[name] = part.take((~copied).nonzero()[:, 0]) or None
    corpus = replace(corpus, copies=Copies(exact[: len(train)], of_train, leaks), **kept)  # type: ignore[arg-type]
    _name_them(corpus, leaks)
    return corpus


def thumbnails(samples: Samples, cache: FeatureCache | None, counting: Counting) -> Tensor:
    with counting("Looking for copies", len(samples)) as advance:
        return encode_corpus(Corpus([], samples), THUMBNAILS, cache, advance).train.inputs


def copy_groups(corpus: Corpus) -> list[Tensor]:
    """Return the training rows of each image that is there more than once."""
    groups = corpus.groups
    rows = (torch.bincount(groups)[groups] > 1).nonzero()[:, 0]
    rows = rows[groups[rows].argsort(stable=True)]
    sizes = groups[rows].unique(return_counts=True)[1].tolist()
    return list(rows.split(sizes)) if sizes else []


def _name_them(corpus: Corpus, leaks: dict[str, str]) -> None:
    ids, disputed = corpus.train.ids, corpus.under_two_labels()
    for name, original in list(leaks.items())[:NAMED]:
        log.warning(
            "%s is left out of the test or validation set, as a copy of %s.", name, original
        )
    if len(leaks) > NAMED:
        log.warning("In all, %d held-out images are copies of training images.", len(leaks))
    for group in corpus.groups[disputed].unique()[:NAMED]:
        rows = disputed[corpus.groups[disputed] == group].tolist()
        labels = (
            f"{ids[row]} is {corpus.classes[corpus.train.labels[row]]!r}" for row in rows[:NAMED]
        )
        log.warning("One image has two labels: %s.", ", ".join(labels))


def row_digests(rows: Iterable[Tensor]) -> Iterator[bytes]:
    return (hashlib.sha256(row.numpy().tobytes()).digest() for row in rows)


def _first_equal(rows: Iterable[Tensor]) -> Tensor:
    first: dict[bytes, int] = {}
    return torch.tensor([first.setdefault(key, at) for at, key in enumerate(row_digests(rows))])


def _points(inputs: Tensor) -> Tensor:
    if inputs.ndim == 2:
        return normalize(inputs, dim=1)
    return torch.cat([_shapes(adaptive_avg_pool2d(part.float(), 6)) for part in inputs.split(256)])


def _shapes(pictures: Tensor) -> Tensor:
    """Return each picture at one brightness and contrast, so that products are correlations."""
    values = pictures.flatten(1).float()
    return normalize(values - values.mean(dim=1, keepdim=True), dim=1)


def _near_groups(points: Tensor, thumbnails: Tensor) -> Tensor:
    """Return the first row of each row's group."""
    count = len(points)
    if count < 2:
        return torch.arange(count)
    in_features, rows = nearest_others(points, min(CANDIDATES, count - 1))
    shapes = _shapes(thumbnails)
    correlation = torch.stack([(shapes * shapes[column]).sum(dim=1) for column in rows.T], dim=1)
    alike = torch.zeros_like(rows, dtype=torch.bool)
    for least, pixels, features in LIMITS:
        alike |= (
            (correlation >= least)
            & (1 - correlation <= pixels * (1 - correlation[:, -1].median()))
            & (in_features <= features * in_features[:, -1].median())
        )
    pairs = (alike.nonzero()[:, 0].numpy(), rows[alike].numpy())
    links = coo_array((np.ones(len(pairs[0])), pairs), shape=(count, count))
    groups = connected_components(links, directed=False)[1]
    return torch.from_numpy(np.unique(groups, return_index=True)[1][groups])
