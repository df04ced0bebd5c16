"""Write what a finished run hands to its user."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ssl_siamese.data.corpus import Corpus, Samples
from ssl_siamese.data.sources.entries import CARRIED, NO_CLASS, Entry, mark_of
from ssl_siamese.engine.large_pool import Labels
from ssl_siamese.evaluation.by_class import class_figures
from ssl_siamese.experiments.runs.folder import RunFolder
from ssl_siamese.io.migrations import RESULT_VERSION
from ssl_siamese.io.storage import write_atomically, write_json
from ssl_siamese.io.tables import write_csv
from ssl_siamese.methods.outcome import Outcome
from ssl_siamese.models.backbones.backbone import Backbone

LABELS_HEADER = ["id", "label", "confidence", "source", "meta_iteration", "guess", "picked"]
LABELS_HEADER += ["nearest", *CARRIED]
SAMPLE_SIZE = 1000
# Each file is decoded again for its thumbnail, and a rerun should take seconds.
SAMPLE_SIZE_OF_FILES = 200


@dataclass(frozen=True)
class Snapshot:
    """Some images, with their embeddings before and after training, for the pictures."""

    samples: Samples
    labels: Tensor
    before: Tensor
    after: Tensor


def snapshot_rows(corpus: Corpus) -> tuple[Samples, Tensor]:
    """Choose the images to draw: from the test set if there is one."""
    samples = corpus.test or corpus.train
    size = (
        SAMPLE_SIZE_OF_FILES if isinstance(next(iter(samples.originals), 0), Path) else SAMPLE_SIZE
    )
    rows = np.random.default_rng(0).permutation(len(samples))[:size]
    return samples, torch.from_numpy(np.sort(rows))


def write_snapshot(folder: RunFolder, snapshot: Snapshot) -> None:
    buffer = io.BytesIO()
    before, after = snapshot.before.cpu().numpy(), snapshot.after.cpu().numpy()
    ids = np.array(snapshot.samples.ids, dtype=str)
    np.savez(buffer, ids=ids, labels=snapshot.labels.numpy(), before=before, after=after)
    write_atomically(folder.embeddings, buffer.getvalue())


def given_entries(corpus: Corpus) -> dict[str, Entry]:
    """Return the user's answers for the training images, each with the mark of its file."""
    train, names, entries = corpus.train, [*corpus.classes, ""], {}
    for row, (name, code) in enumerate(zip(train.ids, train.labels.tolist(), strict=True)):
        if code >= 0 or name in train.statuses:
            file = train.originals[row] if train.originals else None
            entries[name] = Entry(
                names[code],
                train.picked.get(name, ""),
                "" if code >= 0 else train.statuses[name],
                group=train.groups.get(name, ""),
                mark=mark_of(file) if isinstance(file, Path) else "",
            )
    return entries


def write_labels(folder: RunFolder, corpus: Corpus, every: Labels, floor: float) -> None:
    """Write ``labels.csv``. Its column ``guess`` shows later which labels the user has changed."""

    said = given_entries(corpus)

    def rows() -> Iterator[list[Any]]:
        columns = (column.tolist() for column in every[1:])
        for name, code, sure, since, is_stranger in zip(every.ids, *columns, strict=True):
            entry = said.get(name) or Entry(group=corpus.train.groups.get(name, ""))
            nearest, source = corpus.classes[code], "pseudo" if since > 0 else "predicted"
            if entry.answer:
                cells = [entry.label, 1.0, "given", 0, "", entry.picked]
            else:
                guess, entry = (
                    nearest * (not is_stranger),
                    entry._replace(status=NO_CLASS * is_stranger),
                )
                cells = [guess, round(sure, 4), source, since if since > 0 else "", guess, ""]
            yield [name, *cells, nearest, *entry.carried()]

    write_floored(folder, LABELS_HEADER, rows, floor)


def write_floored(
    folder: RunFolder, header: list[str], rows: Callable[[], Iterable[list[Any]]], floor: float
) -> None:
    """A guess below ``floor`` gets no label. It is kept aside, for a lower floor."""
    if floor or folder.all_labels.exists():
        write_csv(folder.all_labels, header, rows())

    def emptied(row: list[Any]) -> list[Any]:
        return ["" if header[at] in ("label", "guess") else cell for at, cell in enumerate(row)]

    write_csv(folder.labels, header, (emptied(r) if float(r[2]) < floor else r for r in rows()))


def write_result(folder: RunFolder, corpus: Corpus, outcome: Outcome, n_images: int) -> None:
    """Write ``result.json``, which marks the run as finished."""
    first, last = outcome.history[0], outcome.history[-1]
    result = {
        "format_version": RESULT_VERSION,
        "test_error": last["test_error"],
        "supervised_only_error": first["test_error"] if outcome.has_supervised_fit else None,
        "validation_error": last["validation_error"],
        **by_class(corpus.classes, outcome.confusion),
        "cross_validation": outcome.estimate(),
        "pretrained": isinstance(outcome.classifier.encoder, Backbone),
        "frozen_because": outcome.frozen_because,
        "stop_reason": outcome.stop_reason,
        "classes": corpus.classes,
        "n_images": n_images,
        "seconds": outcome.seconds,
        "history": outcome.history,
        "confusion_matrix": None if outcome.confusion is None else outcome.confusion.tolist(),
    }
    write_json(folder.result, result)


def by_class(classes: list[str], confusion: Tensor | None) -> dict[str, Any]:
    if confusion is None:
        return dict.fromkeys(["balanced_error", "macro_f1", "per_class"])
    cells = torch.arange(confusion.numel()).repeat_interleave(confusion.flatten())
    return class_figures(classes, cells // len(classes), cells % len(classes))
