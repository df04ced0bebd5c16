"""What the page shows, as plain values. An image goes by its number in the folder."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor

from ssl_siamese.app.live import Answer
from ssl_siamese.app.session import Session
from ssl_siamese.app.store import NOTHING
from ssl_siamese.data.images.copies import copy_groups

# An image's number, our guess and its confidence, and the user's label and status.
Card = tuple[int, str, float, str, str]


class Views:
    def __init__(self, session: Session) -> None:
        self.session, self.store = session, session.store
        self.ids = list(self.store.collection.listing.images)
        self.number_of = {name: number for number, name in enumerate(self.ids)}
        self.to_label = set(self.store.collection.ids)
        self.kept: set[str] = set()  # Labels that looked wrong, and that the user stands by.

    def state(self) -> dict[str, Any]:
        session, entries = self.session, self.store.entries
        said = [entry for name, entry in entries.items() if name in self.to_label]
        given, statuses = Counter(e.label for e in said), Counter(e.status for e in said)
        state: dict[str, Any] = {
            "version": session.version,
            "current": session.is_current,
            "folder": self.store.collection.root.resolve().name,
            "file": str(self.store.path),
            "total": len(self.to_label),
            "given": len(said) - given[""],
            "progress": session.progress and dict(session.progress),
            "error": session.error,
            "counts": {"none": statuses["none"], "skipped": statuses["skipped"]},
            "next": [],
            "checks": [],
            "trust": self._trust(),
        }
        guessed: dict[str, int] = {}
        if session.latest:
            answer = session.latest.answer
            guessed = dict(zip(answer.corpus.classes, answer.counts.tolist(), strict=True))
            state["next"] = self._queue(answer, answer.picks)
            state["checks"] = self._queue(answer, [(row, "random") for row in answer.checks])
            state["counts"] |= {
                "unfit": len(answer.strangers),
                "copies": int((answer.corpus.groups != torch.arange(len(answer.open))).sum()),
                "wrong": len(self._suspects()),
                "unreadable": len(answer.corpus.skipped),
            }
        state["classes"] = [
            {"name": name, "given": given[name], "guessed": guessed.get(name, 0)}
            for name in self.store.classes
        ]
        return state

    def grid(self, view: str, name: str) -> list[list[Card]]:
        """Return groups of images. ``name`` is the class, in a class's views."""
        if view in ("given", "none", "skipped"):
            wanted = (name, "") if view == "given" else ("", view)
            return [
                [
                    (self.number_of[image], "", 0, *wanted)
                    for image, entry in reversed(self.store.entries.items())
                    if (entry.label, entry.status) == wanted and image in self.to_label
                ]
            ]
        if view == "wrong":
            return [self._suspects()]
        if view == "unreadable" and self.session.latest:
            skipped = self.session.latest.answer.corpus.skipped
            return [[(self.number_of[image], "", 0, "", "") for image in skipped]]
        if self.session.latest is None:
            return []
        live, answer = self.session.latest
        if view == "unfit":
            return [self._unlabeled(answer, rows) for rows in live.stranger_groups(answer)]
        if view == "copies":
            return [self._cards(answer, rows) for rows in copy_groups(answer.corpus)]
        if name not in answer.corpus.classes:
            return []
        confidence, labels = answer.guesses
        rows = (labels == answer.corpus.classes.index(name)).nonzero()[:, 0]
        order = confidence[rows].argsort(descending=view == "surest", stable=True)
        return [self._unlabeled(answer, rows[order])]

    def _cards(self, answer: Answer, rows: Tensor, guesses: Tensor | None = None) -> list[Card]:
        confidence, labels = (column[rows] for column in answer.guesses)
        labels = labels if guesses is None else guesses
        ids, names, cards = answer.corpus.train.ids, [*answer.corpus.classes, ""], []
        columns = (column.tolist() for column in (rows, labels, confidence))
        for row, guess, sure in zip(*columns, strict=True):
            label, _, status = self.store.entries.get(ids[row], NOTHING)
            cards.append((self.number_of[ids[row]], names[guess], round(sure, 2), label, status))
        return cards

    def _unlabeled(self, answer: Answer, rows: Tensor) -> list[Card]:
        return [card for card in self._cards(answer, rows) if not card[3] and card[4] != "none"]

    def _queue(self, answer: Answer, picks: list[tuple[int, str]]) -> list[tuple[Any, ...]]:
        cards = self._cards(answer, torch.tensor([row for row, _ in picks], dtype=torch.long))
        return [
            (*card, how) for card, (_, how) in zip(cards, picks, strict=True) if not any(card[3:])
        ]

    def _suspects(self) -> list[Card]:
        """Of the labels that the user has neither changed nor looked at again."""
        answer = self.session.checked
        if not (answer and answer.held_out):
            return []
        rows, train = answer.held_out.suspects(), answer.corpus.train
        guesses = torch.zeros_like(train.labels).index_copy(
            0, answer.held_out.rows, answer.held_out.guesses
        )
        return [
            card
            for card, row in zip(
                self._cards(answer, rows, guesses[rows]), rows.tolist(), strict=True
            )
            if card[3] == answer.corpus.classes[train.labels[row]]
            and train.ids[row] not in self.kept
            and self.store.entries.get(train.ids[row], NOTHING).picked != "reviewed"
        ]

    def _trust(self) -> dict[str, Any] | None:
        """The percent that is right, of the user's labels and our guesses together."""
        answer = self.session.checked
        if not (answer and (estimate := answer.estimate())):
            return None
        guesses, given = int(answer.counts.sum()), int((answer.corpus.train.labels >= 0).sum())
        right, high, low = (
            100 - error * guesses / (guesses + given)
            for error in (estimate["error"], *estimate["interval"])
        )
        return {"right": right, "low": low, "high": high, "checks": estimate["n_held_out"]}
