"""What a person should look at after a run: samples of its guesses, and what to label next."""

import base64
import io
from typing import Any

import torch
from torch import Tensor

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.pictures import Picture, open_picture
from ssl_siamese.errors import InputError
from ssl_siamese.runs.folder import RunFolder
from ssl_siamese.spreadsheets import write_csv
from ssl_siamese.storage import write_json
from ssl_siamese.training.outcome import Outcome

FORMAT_VERSION = 1
SUGGESTIONS = 30
SUSPECTS = 20
FLOORS = (0, 0.5, 0.8, 0.9, 0.95)
THUMBNAIL_SIDE = 96
# Of a class's surest guesses, and again of its least sure. With many classes there are fewer.
MOST_SHOWN = 5
MOST_THUMBNAILS = 1000


def write_review(folder: RunFolder, corpus: Corpus, outcome: Outcome) -> None:
    """Write ``label_next.csv``, ``skipped.csv``, and ``review.json`` for the report."""
    train, classes, given = corpus.train, corpus.classes, outcome.split.given
    labels, confidence = outcome.transduction()

    def cards(rows: Tensor, guesses: Tensor = labels) -> list[dict[str, Any]]:
        return [
            {
                "id": train.ids[row],
                "label": classes[labels[row]],
                "guess": classes[guesses[row]],
                "confidence": round(float(confidence[row]), 4),
                "thumbnail": next(map(_thumbnail, train.pictures([row])), None),
            }
            for row in rows.tolist()
        ]

    shown = max(1, min(MOST_SHOWN, MOST_THUMBNAILS // (2 * len(classes))))
    ranked = confidence.argsort(descending=True, stable=True)
    by_class = [ranked[(labels[ranked] == at) & ~given[ranked]] for at in range(len(classes))]
    suggested = cards(outcome.suggestions(train.inputs, SUGGESTIONS))
    review = {
        "format_version": FORMAT_VERSION,
        "guesses_above": [[floor, int((confidence[~given] >= floor).sum())] for floor in FLOORS],
        "label_next": suggested,
        "suspects": cards(*_suspects(outcome)),
        "classes": [
            {
                "name": name,
                "given": int((train.labels == label).sum()),
                "guessed": len(rows),
                "surest": cards(rows[:shown]),
                "least_sure": cards(rows[shown:][-shown:].flip(0)),
            }
            for label, (name, rows) in enumerate(zip(classes, by_class, strict=True))
        ],
        "skipped": corpus.skipped,
    }
    write_json(folder.review, review)

    # With the given labels below the suggestions, the filled-in file is all that a rerun needs.
    rows = [(card["id"], "", card["guess"]) for card in suggested]
    rows += [(train.ids[row], classes[labels[row]], "") for row in given.nonzero()[:, 0].tolist()]
    # Without the byte-order mark, Excel would garble names and then save them so.
    write_csv(folder.label_next, ["file", "label", "guess"], rows, encoding="utf-8-sig")
    if corpus.skipped:
        write_csv(folder.skipped, ["id", "cause"], corpus.skipped.items())


def _suspects(outcome: Outcome) -> tuple[Tensor, Tensor]:
    """Return the given rows that lie nearer to another class, worst first, and every guess."""
    labels, distances = outcome.split.labels, outcome.distances.clone()
    if held_out := outcome.held_out:  # A network learns its own labels, wrong ones too.
        distances[held_out.rows] = held_out.distances
    nearest, guesses = distances.min(dim=1)
    rows = outcome.split.given.nonzero()[:, 0]
    excess = distances[rows, labels[rows]] - nearest[rows]
    order = excess.argsort(descending=True, stable=True)
    return rows[order[(excess[order] > 0) & torch.isfinite(excess[order])]][:SUSPECTS], guesses


def _thumbnail(picture: Picture) -> str | None:
    """Return a JPEG in base64."""
    try:
        image = open_picture(picture, THUMBNAIL_SIDE)
    except InputError:  # The file was moved while the run trained.
        return None
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return base64.b64encode(buffer.getvalue()).decode()
