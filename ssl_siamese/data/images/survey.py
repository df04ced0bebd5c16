"""Look at a set's files, to find the one rule by which they are read."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ssl_siamese.data.cache.feature_cache import FeatureCache
from ssl_siamese.data.images.bit_depth import decode_raw, read_header, require_decoder
from ssl_siamese.data.images.pictures import MAX_PIXELS, Picture
from ssl_siamese.data.images.reading import Reading, scale_of, summary_of
from ssl_siamese.data.sources.entries import mark_of
from ssl_siamese.errors import InputError

SAMPLE_SIZE = 256
MAY_BE_DEEP = {".png", ".tif", ".tiff", ".ppm", ".pgm"}


def survey(
    pictures: Sequence[Picture],
    bands: Sequence[int] | None,
    cache: FeatureCache | None,
    for_backbone: bool,
    one_scale: bool = True,
) -> Reading:
    """Return the reading, or refuse bands that cannot be seen. Only deep files are decoded."""
    headers = {}
    for file in pictures:
        if isinstance(file, Path) and file.suffix.lower() in MAY_BE_DEEP:
            with suppress(Exception):  # Reading it names the cause.
                if (header := read_header(file)) and header.width * header.height <= MAX_PIXELS:
                    headers[file] = header
    counts = Counter(header.bands for header in headers.values() if header.bands not in (1, 3))
    count, files = next(iter(counts.most_common(1)), (0, 0))
    reading = Reading(count if 2 * files > len(pictures) else 0, tuple(bands or ()))
    if reading.bands and max(reading.bands) >= (reading.n_bands or 3):
        raise InputError(
            f"dataset.bands names band {max(reading.bands)}, but the pictures have "
            f"{reading.n_bands or 3}, counted from 0"
        )
    if for_backbone and reading.channels > 3:
        raise InputError(
            f"the pictures have {reading.n_bands or 3} bands, and a backbone sees three at most. "
            "Choose them, as in dataset.bands=[3,2,1], or train on all with recipe=strong"
        )
    fitting = (reading.n_bands,) if reading.n_bands else (1, 3)
    deep = [file for file, header in headers.items() if header.is_deep and header.bands in fitting]
    if not (deep and one_scale):
        return reading
    require_decoder(deep[0])
    # By their content, so that new names and labels keep the scale.
    sample = dict(
        sorted((mark_of(file, is_exact=False).partition("x")[::-1], file) for file in deep)[
            :SAMPLE_SIZE
        ]
    )
    key, store = hashlib.sha256(repr([*sample]).encode()).digest(), cache and cache.store("scales")
    if not (found := store and store.get([key]).get(key)):
        found = json.dumps(_scales([*sample.values()], reading.n_bands)).encode()
        if store:
            store.put({key: found})
    low, high = map(tuple, json.loads(found))
    return replace(
        reading, low=low, high=high, is_gray=all(headers[file].bands == 1 for file in deep)
    )


def _scales(files: list[Path], n_bands: int) -> list[list[float]]:
    """Red, green and blue share a scale. Other bands may have any units, so each has its own."""
    summaries, is_colour = [], False
    for file in files:
        with suppress(Exception):
            raw = decode_raw(file)
            values = np.where(raw.values == raw.no_data, np.nan, raw.values)
            summaries.append([summary_of(band) for band in np.moveaxis(values, 2, 0)])
            is_colour |= raw.is_colour
    if not summaries:
        return [[], []]
    if not n_bands and (is_colour or {len(bands) for bands in summaries} != {3}):
        summaries = [[np.concatenate(bands)] for bands in summaries]
    return [list(ends) for ends in zip(*map(scale_of, zip(*summaries, strict=True)), strict=True)]
