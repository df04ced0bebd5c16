"""``ssl-siamese predict``: classify image files with a saved model."""

import filecmp
import io
import itertools
import re
import shutil
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ssl_siamese.cli.terminal import console, counting
from ssl_siamese.data.encoding import encode
from ssl_siamese.data.image_files import as_text, find_images
from ssl_siamese.errors import InputError, require_number
from ssl_siamese.hardware import pick_device
from ssl_siamese.models import Classifier, load_model
from ssl_siamese.spreadsheets import write_csv
from ssl_siamese.storage import write_atomically

HEADER = ["id", "label", "confidence"]
FILES_AT_ONCE = 128


def run(options: Namespace) -> int:
    require_number("--min-confidence", options.min_confidence, at_least=0, at_most=1)
    files = _files(options.paths)
    _require_safe_outputs(options)
    classifier = load_model(options.model, pick_device(options.device))
    ids, embeddings, probabilities = _classify(classifier, files)

    confidence, labels = probabilities.max(dim=1)
    rows = [
        (name, classifier.classes[label] if sure >= options.min_confidence else "", sure)
        for name, label, sure in zip(
            ids, labels.tolist(), confidence.round(decimals=4).tolist(), strict=True
        )
    ]
    write_csv(options.out, HEADER, rows)
    if options.embeddings:
        buffer = io.BytesIO()
        np.savez(buffer, ids=ids, embeddings=embeddings.numpy())
        write_atomically(options.embeddings, buffer.getvalue())
    if options.copy_to:
        for name, label, _ in rows:
            _copy(files[name], options.copy_to / _folder_name(label))
    labeled = sum(bool(label) for _, label, _ in rows)
    console.print(f"Labeled {labeled:,} of {len(files):,} images: {options.out}")
    return 0


def _files(paths: list[Path]) -> dict[str, Path]:
    """Return the images by id: the path from a lone folder, or else the path as typed."""
    files = {}
    for path in paths:
        if path.is_file():
            files[as_text(path.as_posix())] = path
        else:
            prefix = f"{as_text(path.as_posix())}/" if len(paths) > 1 else ""
            files |= {prefix + name: file for name, file in find_images(path).items()}
    if not files:
        raise InputError(f"there are no images in {', '.join(map(str, paths))}")
    return files


def _require_safe_outputs(options: Namespace) -> None:
    # How each of our own files starts.
    for path, start in ((options.out, ",".join(HEADER) + "\r\n"), (options.embeddings, "PK")):
        if path is None:
            continue
        content = path.read_bytes() if path.exists() else b""
        if content and (not content.startswith(start.encode()) or path.samefile(options.model)):
            raise InputError(f"{path} holds something else, and would be overwritten")
        path.parent.mkdir(parents=True, exist_ok=True)
    for path in options.paths:
        if options.copy_to and options.copy_to.resolve().is_relative_to(path.resolve()):
            raise InputError(f"--copy-to must lie outside {path}, which is never changed")


def _classify(classifier: Classifier, files: dict[str, Path]) -> tuple[list[str], Tensor, Tensor]:
    """Return the ids, embeddings and probabilities of the readable files, and name the others."""
    items = zip(files, encode(list(files.values()), classifier.picture_encoder()), strict=True)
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


def _folder_name(label: str) -> str:
    """Spell out, as in a web address, what a folder's name cannot hold."""
    unsafe = r'[%/\\:*?"<>|\x00-\x1f]|^\.|\.$'
    return re.sub(unsafe, lambda found: f"%{ord(found[0]):02X}", label) or "unlabeled"


def _copy(file: Path, folder: Path) -> None:
    """Copy under a name that is free, unless the same image is there already."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        target = folder / (file.name if number == 1 else f"{file.stem} ({number}){file.suffix}")
        if not target.exists():
            shutil.copy2(file, target)
            return
        if filecmp.cmp(file, target, shallow=False):
            return
