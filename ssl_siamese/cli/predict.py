"""``ssl-siamese predict``: classify image files with a saved model."""

import io
import itertools
import logging
import sys
import time
import zipfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ssl_siamese.cli.terminal import counting, logging_to_terminal
from ssl_siamese.config import default_data_dir
from ssl_siamese.data.cache.cached_encoding import encode_through
from ssl_siamese.data.cache.feature_cache import FeatureCache
from ssl_siamese.data.images.class_folders import copy_into_class
from ssl_siamese.data.images.encoding import encode
from ssl_siamese.data.sources.image_files import Listing, as_text, list_files
from ssl_siamese.errors import InputError, require_number
from ssl_siamese.experiments.runs.folder import RunFolder
from ssl_siamese.hardware import keep_freed_memory, pick_device
from ssl_siamese.io.ownership import require_own, write_own
from ssl_siamese.io.tables import write_csv
from ssl_siamese.models import Classifier, load_model

log = logging.getLogger(__name__)

HEADER = ["id", "label", "confidence", "source", "guess"]
FILES_AT_ONCE = 128


def run(options: Namespace) -> int:
    with logging_to_terminal():
        _predict(options)
    return 0


def _predict(options: Namespace) -> None:
    require_number("--min-confidence", options.min_confidence, at_least=0, at_most=1)
    files = _files(options.paths)
    _require_safe_outputs(options)
    keep_freed_memory()
    classifier = load_model(options.model, pick_device(options.device), options.allow)
    inputs = _inputs(classifier, options.model, list(files.values()))
    ids, embeddings, probabilities = _classify(classifier, list(files), inputs)

    confidence, best = probabilities.max(dim=1)
    sureness = confidence.round(decimals=4).tolist()
    labels = [
        classifier.classes[label] if sure >= options.min_confidence else ""
        for label, sure in zip(best.tolist(), sureness, strict=True)
    ]
    sources = ["predicted"] * len(ids)
    write_csv(options.out, HEADER, zip(ids, labels, sureness, sources, labels, strict=True))
    if options.embeddings:
        buffer = io.BytesIO()
        np.savez(buffer, ids=ids, embeddings=embeddings.numpy())
        write_own(options.embeddings, buffer.getvalue(), _holds_embeddings)
    if options.copy_to:
        with counting("Copying", len(ids)) as advance:
            for name, label in zip(ids, labels, strict=True):
                copy_into_class(files[name], options.copy_to, label)
                advance(1)
    log.info(f"Labeled {sum(map(bool, labels)):,} of {len(files):,} images: %s", options.out)
    log.info(f"Took {time.monotonic() - options.started:,.0f} s.")


def _files(paths: list[Path]) -> dict[str, Path]:
    """Return the images by id: the path from a lone folder, or else the path as typed."""
    every = Listing()
    for path in paths:
        if path.is_file():
            every.images[as_text(path.as_posix())] = path
            continue
        prefix, listing = f"{as_text(path.as_posix())}/" * (len(paths) > 1), list_files(path)
        every.images |= {prefix + name: file for name, file in listing.images.items()}
        every.passed_over |= {prefix + name: why for name, why in listing.passed_over.items()}
    for note in every.notes():
        log.info("%s", note)
    if not every.images:
        raise InputError(f"there are no images in {', '.join(map(str, paths))}")
    return every.images


def _require_safe_outputs(options: Namespace) -> None:
    if options.embeddings and options.embeddings.resolve() == options.out.resolve():
        raise InputError(f"--out and --embeddings are both {options.out}")
    for path in options.paths:
        if options.copy_to and options.copy_to.resolve().is_relative_to(path.resolve()):
            raise InputError(f"--copy-to must lie outside {path}, which is never changed")
    for path, recognise in ((options.out, _holds_guesses), (options.embeddings, _holds_embeddings)):
        if path is None:
            continue
        if path.exists() and path.stat().st_size and not recognise(path.read_bytes()):
            raise InputError(f"{path} holds something else, and would be overwritten")
        require_own(path, recognise)
        path.parent.mkdir(parents=True, exist_ok=True)


def _holds_guesses(content: bytes) -> bool:
    return content.partition(b"\r\n")[0] in (",".join(HEADER[:n]).encode() for n in (3, 5))


def _holds_embeddings(content: bytes) -> bool:
    with suppress(zipfile.BadZipFile):
        return zipfile.ZipFile(io.BytesIO(content)).namelist() == ["ids.npy", "embeddings.npy"]
    return False


def _inputs(
    classifier: Classifier, model: Path, files: list[Path]
) -> Iterator[Tensor | InputError]:
    """Go through the cache of the model's run, or the usual one, if it has such inputs."""
    encoder, folders = classifier.picture_encoder(), [default_data_dir()]
    with suppress(InputError, OSError, KeyError):
        folders.insert(0, RunFolder(model.parent).read_job().settings["data_dir"])
    for cache in map(FeatureCache.within, folders):
        if cache.has(encoder.key):
            return encode_through(cache, files, encoder)
    return encode(files, encoder)


def _classify(
    classifier: Classifier, files: list[str], encoded: Iterator[Tensor | InputError]
) -> tuple[list[str], Tensor, Tensor]:
    """Return the ids, embeddings and probabilities of the readable files, and name the others."""
    items = zip(files, encoded, strict=True)
    ids: list[str] = []
    answers = []
    with counting("Classifying", len(files)) as advance:
        while chunk := dict(itertools.islice(items, FILES_AT_ONCE)):
            inputs = {name: item for name, item in chunk.items() if isinstance(item, Tensor)}
            for name in sorted(chunk.keys() - inputs.keys()):
                print(f"Skipped {name}: {chunk[name]}.", file=sys.stderr)
            if inputs:
                ids += inputs
                answers.append(classifier.classify(torch.stack(list(inputs.values()))))
            advance(len(chunk))
    if not ids:
        raise InputError("none of the images can be read")
    embeddings, probabilities = map(torch.cat, zip(*answers, strict=True))
    return ids, embeddings, probabilities
