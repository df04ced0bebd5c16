"""Write what a person should look at after a run: ``review.json``, and the tables beside it."""

import base64
from typing import Any

import torch
from torch import Tensor

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.images.copies import copy_groups
from ssl_siamese.data.images.pictures import Picture, as_jpeg
from ssl_siamese.engine.large_pool import Labels
from ssl_siamese.errors import InputError
from ssl_siamese.experiments.runs.advice import SURE, Advice
from ssl_siamese.experiments.runs.folder import RunFolder
from ssl_siamese.io.migrations import RESULT_VERSION
from ssl_siamese.io.storage import write_json
from ssl_siamese.io.tables import write_csv
from ssl_siamese.methods.outcome import Outcome

SUGGESTIONS = 30
SUSPECTS = 20
CONFUSED_PAIRS = 4
FLOORS = (0, 0.5, 0.8, 0.9, 0.95)
THUMBNAIL_SIDE = 96
# Of a class's surest guesses, and again of its least sure. With many classes there are fewer.
MOST_SHOWN = 5
MOST_THUMBNAILS = 1000
COPIES_SHOWN = 8


def write_review(
    folder: RunFolder, corpus: Corpus, outcome: Outcome, every: Labels, seed: int
) -> None:
    train, classes, given = corpus.train, corpus.classes, outcome.split.given
    advice = Advice(corpus, outcome, seed)
    labels, confidence, strangers = advice.labels, advice.confidence, outcome.strangers

    def cards(rows: Tensor, guesses: Tensor = labels) -> list[dict[str, Any]]:
        return [
            {
                "id": train.ids[row],
                "label": classes[labels[row]],
                "guess": classes[guesses[row]],
                "confidence": round(float(confidence[row]), 4),
                "stranger": bool(strangers[row]),
                "thumbnail": next(map(_thumbnail, train.pictures([row])), None),
            }
            for row in rows.tolist()
        ]

    shown = max(1, min(MOST_SHOWN, MOST_THUMBNAILS // (2 * len(classes))))
    ranked = confidence.argsort(descending=True, stable=True)
    ranked = ranked[(~given & ~strangers)[ranked]]
    by_class = [ranked[labels[ranked] == at] for at in range(len(classes))]
    picks = advice.label_next(SUGGESTIONS)
    suspects, guesses = advice.suspects()
    copies, disputed = copy_groups(corpus), corpus.under_two_labels()
    guessed = every.since != 0
    placed, sure = guessed & ~every.strangers, every.confidence >= SURE
    stand_for = int(every.strangers.sum()) / max(1, int(strangers.sum()))
    review = {
        "format_version": RESULT_VERSION,
        "guesses_above": [[p, int((every.confidence[guessed] >= p).sum())] for p in FLOORS],
        "sampled": len(train) if len(train) < len(every.ids) else None,
        "label_next": cards(torch.tensor([row for row, _ in picks])),
        "suspects": cards(suspects[:SUSPECTS], guesses),
        "classes": [
            {
                "name": name,
                "given": int((train.labels == label).sum()),
                "guessed": int((every.labels[placed] == label).sum()),
                "sure": int((every.labels[placed & sure] == label).sum()),
                "surest": cards(rows[:shown]),
                "least_sure": cards(rows[shown:][-shown:].flip(0)),
            }
            for label, (name, rows) in enumerate(zip(classes, by_class, strict=True))
        ],
        "skipped": corpus.skipped,
        "tells_strangers": outcome.predictions.familiarity is not None,
        "strangers": [
            {"count": round(len(rows) * stand_for), "cards": cards(rows[: 2 * MOST_SHOWN])}
            for rows in advice.stranger_groups()
        ],
        "confused": [
            {
                "names": [classes[a], classes[b]],
                "count": len(rows),
                "cards": cards(rows[:MOST_SHOWN]),
            }
            for a, b, rows in advice.confused_pairs()[:CONFUSED_PAIRS]
        ],
        "copies": {
            "count": sum(len(rows) - 1 for rows in copies),
            "groups": [cards(rows[:2]) for rows in copies[:COPIES_SHOWN]],
            "two_labels": cards(disputed[corpus.groups[disputed].argsort(stable=True)][:SUSPECTS]),
            "held_out": len(corpus.copies.held_out) if corpus.copies else 0,
        },
    }
    write_json(folder.review, review)

    # With the given labels below the suggestions, the filled-in file is all that a rerun needs.
    table = [
        (train.ids[row], "", "" if strangers[row] else classes[labels[row]], how)
        for row, how in picks
    ]
    for row in advice.given.tolist():
        table.append(
            (train.ids[row], classes[labels[row]], "", train.picked.get(train.ids[row], ""))
        )
    # Without the byte-order mark, Excel would garble names and then save them so.
    write_csv(folder.label_next, ["file", "label", "guess", "picked"], table, encoding="utf-8-sig")
    if corpus.skipped:
        write_csv(folder.skipped, ["id", "cause"], corpus.skipped.items())
    _write_copies(folder, corpus, copies)


def _write_copies(folder: RunFolder, corpus: Corpus, groups: list[Tensor]) -> None:
    if corpus.copies is None:
        return
    ids, exact = corpus.train.ids, corpus.copies.exact
    table = [
        (ids[row], ids[first], "exact" if exact[row] == first else "near")
        for first, *rows in map(Tensor.tolist, groups)
        for row in rows
    ]
    table += [(name, original, "held out") for name, original in corpus.copies.held_out.items()]
    if table:
        write_csv(folder.copies, ["id", "copy_of", "kind"], table)


def _thumbnail(picture: Picture) -> str | None:
    """Return a JPEG in base64."""
    try:
        return base64.b64encode(as_jpeg(picture, THUMBNAIL_SIDE)).decode()
    except InputError:  # The file was moved while the run trained.
        return None
