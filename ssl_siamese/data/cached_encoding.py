"""Encode each picture once, whichever run or process comes to it first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import torch
from torch import Tensor

from ssl_siamese.data.cache import CHUNK_SIZE, UNREADABLE, Cache
from ssl_siamese.data.corpus import Corpus, Samples
from ssl_siamese.data.encoding import Encoder, encode, encode_all
from ssl_siamese.data.mapped import new_rows
from ssl_siamese.data.pictures import Picture, is_ordinary
from ssl_siamese.data.shelf import Shelf, from_database
from ssl_siamese.errors import InputError
from ssl_siamese.labeling import UNLABELED

SAMPLE_SIZE = 64


def encode_corpus(
    corpus: Corpus, encoder: Encoder, cache: Cache | None, advance: Callable[[int], None]
) -> Corpus:
    """Encode every image. One that cannot be read is an error if labeled, and else left out."""
    skipped = dict(corpus.skipped)

    def encoded(samples: Samples) -> Samples:
        pictures = samples.pictures(range(len(samples)))
        if cache is None:
            return replace(samples, inputs=encode_all(pictures, encoder), originals=pictures)
        inputs, causes = new_rows(len(samples), encoder.blank), {}
        labeled = (samples.labels != UNLABELED).tolist()
        # The labeled come first, so that their errors do. The chunks are those of any other seed.
        for turn in filter(labeled.__contains__, (True, False)):
            for chunk in cache.chunks(f"{encoder.key} {turn}", pictures):
                rows = [row for row in chunk if labeled[row] == turn]
                found = encode_through(cache, [pictures[row] for row in rows], encoder)
                for row, item in zip(rows, found, strict=True):
                    if isinstance(item, Tensor):
                        inputs[row] = item
                    elif turn:
                        name = samples.ids[row]
                        raise InputError(f"cannot read the labeled image {name}: {item}")
                    else:
                        causes[row] = str(item)
                advance(len(rows))
        skipped.update({samples.ids[row]: causes[row] for row in sorted(causes)})
        readable = torch.tensor([row for row in range(len(samples)) if row not in causes]).long()
        return replace(samples, inputs=inputs, originals=pictures).take(readable)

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
        digests, readable = _by_digest(chunk, cache)
        stored, inherited = _look_up(readable, encoder, cache)
        new = [digest for digest in readable if digest not in stored and digest not in inherited]
        found = dict(zip(new, encode([readable[digest] for digest in new], encoder), strict=True))
        fresh = {d: item.numpy().tobytes() for d, item in found.items() if torch.is_tensor(item)}
        _own_shelf(cache, encoder).put(inherited | fresh)
        found |= {d: _as_input(value, encoder) for d, value in (stored | inherited).items()}
        for digest, picture in zip(digests, chunk, strict=True):
            yield found[digest] if digest in found else next(encode([picture], encoder))


def cached_share(cache: Cache, pictures: Sequence[Picture], encoder: Encoder) -> float:
    """Return the part of the pictures that need not be computed, judged by a sample."""
    if not cache.has(encoder.former_key):
        return 0
    sample = _by_digest(pictures[:: 1 + len(pictures) // SAMPLE_SIZE], cache)[1]
    return sum(map(len, _look_up(sample, encoder, cache))) / max(1, len(sample))


def _own_shelf(cache: Cache, encoder: Encoder) -> Shelf:
    return cache.shelf(encoder.key + "-tiles" * encoder.tiles)


def _by_digest(
    pictures: Sequence[Picture], cache: Cache
) -> tuple[list[bytes], dict[bytes, Picture]]:
    digests = cache.digests(pictures)
    return digests, {d: item for d, item in zip(digests, pictures, strict=True) if d != UNREADABLE}


def _look_up(
    pictures: dict[bytes, Picture], encoder: Encoder, cache: Cache
) -> tuple[dict[bytes, bytes], dict[bytes, bytes]]:
    """Return what the encoder's own shelf has, and what other shelves have of the rest."""
    stored = _own_shelf(cache, encoder).get(pictures)
    missing, database = pictures.keys() - stored.keys(), cache.database(encoder.key)
    if encoder.tiles:
        tiled = from_database(database, [digest + b" in tiles" for digest in missing], checked=True)
        inherited = {key.removesuffix(b" in tiles"): value for key, value in tiled.items()}
        missing -= inherited.keys()
        whole = from_database(database, missing, True) | cache.shelf(encoder.key).get(missing)
        # Tiles change nothing for an ordinary photo.
        inherited |= {d: value for d, value in whole.items() if is_ordinary(pictures[d])}
    else:
        inherited = from_database(database, missing, checked=True)
    rest = {d: picture for d, picture in pictures.items() if d in missing and d not in inherited}
    return stored, inherited | _from_version_1(rest, encoder, cache)


def _from_version_1(
    pictures: dict[bytes, Picture], encoder: Encoder, cache: Cache
) -> dict[bytes, bytes]:
    """Return what it cached of ordinary pictures, if one of them comes out the same today.

    Its shelves do not say in which precision they were filled, or how features were pooled.
    """
    if not encoder.rounding:
        return {}
    found = from_database(cache.database(encoder.former_key), pictures, checked=False)
    stored = {digest: value for digest, value in found.items() if is_ordinary(pictures[digest])}
    for digest, value in islice(stored.items(), 1):
        then, now = _as_input(value, encoder).float(), next(encode([pictures[digest]], encoder))
        if isinstance(now, Tensor) and (now - then).norm() <= encoder.rounding * then.norm():
            return stored
    return {}


def _as_input(value: bytes, encoder: Encoder) -> Tensor:
    return torch.frombuffer(bytearray(value), dtype=encoder.blank.dtype).view_as(encoder.blank)
