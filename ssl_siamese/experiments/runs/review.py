"""Write what a person should look at after a run: ``review.json``, and the tables beside it."""

import base64
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.images.copies import copy_groups
from ssl_siamese.data.images.pictures import Picture, as_jpeg
from ssl_siamese.data.sources.entries import CARRIED, Entry, mark_of
from ssl_siamese.engine.large_pool import Labels
from ssl_siamese.errors import InputError
from ssl_siamese.evaluation.by_class import largest_mistakes
from ssl_siamese.experiments.runs.advice import SURE, Advice
from ssl_siamese.experiments.runs.folder import RunFolder
from ssl_siamese.experiments.runs.results import given_entries
from ssl_siamese.io.migrations import RESULT_VERSION
from ssl_siamese.io.storage import write_json
from ssl_siamese.io.tables import write_csv
from ssl_siamese.methods.outcome import Outcome

NEXT_HEADER = ["file", "label", "guess", "picked", *CARRIED]
SUGGESTIONS = 30
SUSPECTS = 20
CONFUSED_PAIRS = 4
FLOORS = (0, 0.5, 0.8, 0.9, 0.95)
THUMBNAIL_SIDE = 96
# Of a class's surest guesses, and again of its least sure. With many classes there are fewer.
MOST_SHOWN = 5
MOST_THUMBNAILS = 1000
COPIES_SHOWN = 8
MOST_JUDGED = 2000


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
                "thumbnail": next((_thumbnail(p, corpus) for p in train.pictures([row])), None),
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
    skipped = torch.tensor([train.statuses.get(name) == "skipped" for name in every.ids])
    placed, sure = (every.since != 0) & ~every.strangers & ~skipped, every.confidence >= SURE
    stand_for = int(every.strangers.sum()) / max(1, int(strangers.sum()))
    review = {
        "format_version": RESULT_VERSION,
        "guesses_above": [[p, int((every.confidence[placed] >= p).sum())] for p in FLOORS],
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
        "reading": corpus.reading and corpus.reading.describe(),
        "mistakes": _mistakes(corpus, outcome),
        "tells_strangers": outcome.classifier.memory is not None,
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
    table = []
    for row, how in picks:
        entry = Entry(group=train.groups.get(train.ids[row], ""))
        guess = "" if strangers[row] else classes[labels[row]]
        table.append([train.ids[row], "", guess, how, *entry.carried()])
    files = {
        n: f for part in corpus.parts[1:] for n, f in zip(part.ids, part.originals, strict=False)
    }
    held_out = {
        name: entry._replace(mark=mark_of(file))
        for name, entry in corpus.table_rows.items()
        if isinstance(file := files.get(name), Path)
    }
    for name, entry in (held_out | given_entries(corpus)).items():
        table.append([name, entry.label, "", entry.picked, *entry.carried()])
    write_csv(folder.label_next, NEXT_HEADER, table, encoding="utf-8-sig")
    if corpus.skipped:
        write_csv(folder.skipped, ["id", "cause"], corpus.skipped.items())
    _write_copies(folder, corpus, copies)


def _mistakes(corpus: Corpus, outcome: Outcome) -> list[dict[str, Any]]:
    """Return the images behind the largest cells of the test set's confusion, or the folds'."""
    if corpus.test:
        samples, rows = corpus.test, torch.arange(len(corpus.test))[:MOST_JUDGED]
        guesses = outcome.classifier.classify(samples.inputs[: len(rows)], exact=False)[1].argmax(
            dim=1
        )
    elif found := outcome.held_out:
        known = (found.labels >= 0) & (found.guesses >= 0)
        samples, rows, guesses = corpus.train, found.rows[known], found.guesses[known]
    else:
        return []
    return [
        {
            "names": [corpus.classes[label], corpus.classes[guess]],
            "count": len(members),
            "cards": [
                {"id": samples.ids[row], "thumbnail": _thumbnail(picture, corpus)}
                for row in rows[members[:MOST_SHOWN]].tolist()
                for picture in samples.pictures([row])
            ],
        }
        for label, guess, members in largest_mistakes(
            samples.labels[rows], guesses, CONFUSED_PAIRS * 2
        )
    ]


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


def _thumbnail(picture: Picture, corpus: Corpus) -> str | None:
    """Return a JPEG in base64."""
    try:
        return base64.b64encode(as_jpeg(picture, THUMBNAIL_SIDE, corpus.reading)).decode()
    except InputError:  # The file was moved while the run trained.
        return None
