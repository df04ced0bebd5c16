"""Encode each picture once, whichever run or process comes to it first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ssl_siamese.data.cache.feature_cache import CHUNK_SIZE, UNREADABLE, FeatureCache
from ssl_siamese.data.corpus import Corpus, Samples
from ssl_siamese.data.images.encoding import Encoder, encode, encode_all
from ssl_siamese.data.images.pictures import Picture
from ssl_siamese.data.mapped import new_rows
from ssl_siamese.errors import InputError
from ssl_siamese.labeling import UNLABELED

SAMPLE_SIZE = 64


def encode_corpus(
    corpus: Corpus, encoder: Encoder, cache: FeatureCache | None, advance: Callable[[int], None]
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
        for turn in (True, False):
            wanted = [label == turn for label in labeled]
            for chunk in cache.chunks(f"{encoder.key} {turn}", pictures, wanted=wanted):
                rows = [row for row in chunk if wanted[row]]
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
    cache: FeatureCache, pictures: Sequence[Picture], encoder: Encoder
) -> Iterator[Tensor | InputError]:
    """As ``encode``, but only what the cache lacks is computed."""
    for start in range(0, len(pictures), CHUNK_SIZE):
        chunk = pictures[start : start + CHUNK_SIZE]
        digests, readable = _by_digest(chunk, cache)
        stored = cache.store(encoder.key).get(readable)
        new = [digest for digest in readable if digest not in stored]
        found = dict(zip(new, encode([readable[digest] for digest in new], encoder), strict=True))
        fresh = {
            d: item.numpy()
            for d, item in found.items()
            if torch.is_tensor(item) and cache.is_unchanged(readable[d])
        }
        for key, part in (encoder.parts | {encoder.key: slice(None)}).items():
            lacking = fresh.keys() - cache.store(key).get(fresh).keys()
            cache.store(key).put({digest: fresh[digest][part].tobytes() for digest in lacking})
        found |= {d: _as_input(value, encoder) for d, value in stored.items()}
        for digest, picture in zip(digests, chunk, strict=True):
            yield found[digest] if digest in found else next(encode([picture], encoder))


def cached_share(cache: FeatureCache, pictures: Sequence[Picture], encoder: Encoder) -> float:
    """Return the part of the pictures that need not be computed, judged by a sample."""
    if not cache.has(encoder.key):
        return 0
    sample = _by_digest(pictures[:: 1 + len(pictures) // SAMPLE_SIZE], cache)[1]
    return len(cache.store(encoder.key).get(sample)) / max(1, len(sample))


def _by_digest(
    pictures: Sequence[Picture], cache: FeatureCache
) -> tuple[list[bytes], dict[bytes, Picture]]:
    digests = cache.digests(pictures)
    return digests, {d: item for d, item in zip(digests, pictures, strict=True) if d != UNREADABLE}


def _as_input(value: bytes, encoder: Encoder) -> Tensor:
    return torch.frombuffer(bytearray(value), dtype=encoder.blank.dtype).view_as(encoder.blank)
