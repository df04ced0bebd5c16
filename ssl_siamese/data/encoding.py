"""Turn pictures of any size into a network's inputs: in parallel, a few at a time, once."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ssl_siamese.data.cache import UNREADABLE, Cache
from ssl_siamese.data.corpus import Corpus, Samples
from ssl_siamese.data.pictures import Picture, is_ordinary, open_picture
from ssl_siamese.errors import InputError
from ssl_siamese.labeling import UNLABELED

BATCH_SIZE = 16
# The most pictures in memory at once, and the most work that a kill can lose.
CHUNK_SIZE = 128

# Given some work's title and size, yields the function that is told of each part that is done.
Counting = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


class Encoder(Protocol):
    """What stands between a picture and the network."""

    @property
    def key(self) -> str:
        """Differs whenever the inputs would."""

    @property
    def former_key(self) -> str:
        """The key under which version 1 cached them."""

    @property
    def side(self) -> int:
        """About how many pixels across it looks at."""

    @property
    def blank(self) -> Tensor:
        """An input's shape and type."""

    @property
    def tiles(self) -> bool:
        """Whether it cuts long pictures up."""

    def prepare(self, image: Image.Image) -> Tensor:
        """Shrink one image. This runs in many threads."""

    def finish(self, prepared: Sequence[Tensor]) -> Tensor:
        """Make inputs of some prepared images."""

    def saved(self) -> dict[str, Any]:
        """Describe it in tensors and plain types."""


@dataclass(frozen=True)
class Pixels:
    """The whole picture, squeezed to a fixed size.

    Attributes:
        least_side: JPEGs are decoded as if for this side at least. Models of version 1 have none.
    """

    channels: int
    height: int
    width: int
    least_side: int = 0
    tiles = False

    @property
    def key(self) -> str:
        return f"{self.former_key}-bytes" + f"-from-{self.least_side}" * bool(self.least_side)

    @property
    def former_key(self) -> str:
        return f"pixels-{self.channels}x{self.height}x{self.width}"

    @property
    def side(self) -> int:
        return max(self.height, self.width, self.least_side)

    @property
    def blank(self) -> Tensor:
        return torch.zeros(self.channels, self.height, self.width, dtype=torch.uint8)

    def prepare(self, image: Image.Image) -> Tensor:
        small = image.convert("L" if self.channels == 1 else "RGB").resize(
            (self.width, self.height), Image.Resampling.BILINEAR
        )
        return torch.from_numpy(np.atleast_3d(np.array(small))).permute(2, 0, 1)

    def finish(self, prepared: Sequence[Tensor]) -> Tensor:
        return torch.stack(list(prepared))

    def saved(self) -> dict[str, Any]:
        return {"pixels": [self.channels, self.height, self.width], "least_side": self.least_side}


def encode(pictures: Sequence[Picture], encoder: Encoder) -> Iterator[Tensor | InputError]:
    """Yield each picture's input, or why it cannot be read."""

    def prepare(picture: Picture) -> Tensor | InputError:
        try:
            return encoder.prepare(open_picture(picture, encoder.side))
        except InputError as error:
            return InputError(str(error))  # Without the traceback, which holds the pixels.

    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        for start in range(0, len(pictures), CHUNK_SIZE):
            prepared = threads.map(prepare, pictures[start : start + CHUNK_SIZE])
            while batch := list(islice(prepared, BATCH_SIZE)):
                good = [item for item in batch if isinstance(item, Tensor)]
                inputs = iter(encoder.finish(good) if good else ())
                yield from (next(inputs) if isinstance(item, Tensor) else item for item in batch)


def encode_all(pictures: Sequence[Picture], encoder: Encoder) -> Tensor:
    """Return the inputs of pictures that are known to be readable."""
    inputs = encoder.blank.new_empty(len(pictures), *encoder.blank.shape)
    for row, item in enumerate(encode(pictures, encoder)):
        if isinstance(item, InputError):
            raise InputError(f"cannot read {pictures[row]}: {item}")
        inputs[row] = item
    return inputs


def encode_corpus(
    corpus: Corpus, encoder: Encoder, cache: Cache | None, advance: Callable[[int], None]
) -> Corpus:
    """Encode every image. One that cannot be read is an error if labeled, and else left out."""
    skipped = dict(corpus.skipped)

    def encoded(samples: Samples) -> Samples:
        pictures = samples.originals or list(samples.inputs)
        if cache is None:
            return replace(samples, inputs=encode_all(pictures, encoder), originals=pictures)
        inputs = encoder.blank.new_empty(len(samples), *encoder.blank.shape)
        readable = torch.ones(len(samples), dtype=torch.bool)
        # The labeled come first, so that their errors do.
        for chunk in (samples.labels == UNLABELED).argsort(stable=True).split(CHUNK_SIZE):
            rows = chunk.tolist()
            found = encode_through(cache, [pictures[row] for row in rows], encoder)
            for row, item in zip(rows, found, strict=True):
                name = samples.ids[row]
                if isinstance(item, Tensor):
                    inputs[row] = item
                elif samples.labels[row] == UNLABELED:
                    skipped[name], readable[row] = str(item), False
                else:
                    raise InputError(f"cannot read the labeled image {name}: {item}")
            advance(len(rows))
        return replace(samples, inputs=inputs, originals=pictures).take(readable.nonzero()[:, 0])

    test, validation = (part and encoded(part) for part in (corpus.test, corpus.validation))
    train = encoded(corpus.train)
    kept = torch.tensor([name not in skipped for name in corpus.train.ids])
    truth = None if corpus.truth is None else corpus.truth[kept]
    return replace(
        corpus, train=train, truth=truth, test=test, validation=validation, skipped=skipped
    )


def encode_through(
    cache: Cache, pictures: Sequence[Picture], encoder: Encoder
) -> Iterator[Tensor | InputError]:
    """As ``encode``, but only what the cache lacks is computed."""
    for start in range(0, len(pictures), CHUNK_SIZE):
        chunk = pictures[start : start + CHUNK_SIZE]
        digests = cache.digests(chunk)
        readable = {d: item for d, item in zip(digests, chunk, strict=True) if d != UNREADABLE}
        found = _through_shelf(readable, encoder, cache)
        for digest, picture in zip(digests, chunk, strict=True):
            yield found[digest] if digest in found else next(encode([picture], encoder))


def _through_shelf(
    pictures: dict[bytes, Picture], encoder: Encoder, cache: Cache
) -> dict[bytes, Tensor | InputError]:
    suffix = b" in tiles" if encoder.tiles else b""
    with cache.shelf(encoder.key) as shelf:
        stored = {digest: shelf.get_intact(digest + suffix) for digest in pictures}
        missing = {digest: pictures[digest] for digest in pictures if not stored[digest]}
        stored |= _inherited(missing, encoder, cache)
        for digest in missing:  # Tiles change nothing for an ordinary photo.
            if (whole := shelf.get_intact(digest)) and is_ordinary(pictures[digest]):
                stored[digest] = whole
        new = [digest for digest in missing if not stored[digest]]
        found = dict(zip(new, encode([pictures[digest] for digest in new], encoder), strict=True))
        stored |= {d: item.numpy().tobytes() for d, item in found.items() if torch.is_tensor(item)}
        shelf.put_checked({d + suffix: value for d in missing if (value := stored[d])})
    return found | {d: _as_input(value, encoder) for d, value in stored.items() if value}


def _inherited(
    pictures: dict[bytes, Picture], encoder: Encoder, cache: Cache
) -> dict[bytes, bytes]:
    """Return what version 1 cached of ordinary pictures, if one of them comes out the same today.

    Its shelves do not say in which precision they were filled, or how features were pooled.
    """
    if not pictures or not cache.has(encoder.former_key):
        return {}
    with cache.shelf(encoder.former_key) as shelf:
        stored = {d: v for d in pictures if (v := shelf.get(d)) and is_ordinary(pictures[d])}
    for digest, value in islice(stored.items(), 1):
        then, now = _as_input(value, encoder).float(), next(encode([pictures[digest]], encoder))
        if isinstance(now, Tensor) and (now - then).norm() <= 1e-4 * then.norm():
            return stored
    return {}


def _as_input(value: bytes, encoder: Encoder) -> Tensor:
    return torch.frombuffer(bytearray(value), dtype=encoder.blank.dtype).view_as(encoder.blank)
