"""What the page shows, as plain values. An image goes by its number in the folder."""

import hashlib
import secrets
from collections import Counter
from typing import Any

import torch
from torch import Tensor

from ssl_siamese.app.live import Answer
from ssl_siamese.app.session import Session
from ssl_siamese.data.images.copies import copy_groups
from ssl_siamese.data.sources.entries import NOTHING

# An image's number, and our guess with its confidence. What the user has said is sent apart.
Card = tuple[int, str, float]


class Views:
    def __init__(self, session: Session) -> None:
        self.session, self.store = session, session.store
        self.ids = list(self.store.collection.listing.images)
        self.number_of = {name: number for number, name in enumerate(self.ids)}
        self.to_label = set(self.store.collection.ids)
        # A tab may outlive the server. Its numbers hold only while the folder is the same.
        self.listing, self.start = (
            hashlib.sha256(ascii(self.ids).encode()).hexdigest()[:16],
            secrets.token_hex(4),
        )

    def said(self, since: str) -> dict[str, Any]:
        """Return the answers that have changed ``since`` a revision, or else all of them."""
        store, (start, _, number) = self.store, since.partition("-")
        with store.lock:
            is_known = start == self.start and number.isdigit()
            names = [n for n, at in store.touched.items() if not is_known or at > int(number)]
            entries = ((name, store.entries.get(name, NOTHING)) for name in names)
            rows = [(self.number_of[name], entry.label, entry.status) for name, entry in entries]
            return {"start": self.start, "revision": store.revision, "answers": rows}

    def state(self) -> dict[str, Any]:
        session, version, is_current = self.session, self.session.version, self.session.is_current
        said = [entry for name, entry in self.store.entries.items() if name in self.to_label]
        given, statuses = Counter(e.label for e in said), Counter(e.status for e in said)
        state: dict[str, Any] = {
            "version": version,
            "current": is_current,
            "guessed_at": session.guessed_at,
            "is_adapted": bool(session.live and session.live.corpus.n_patterns),
            "listing": self.listing,
            "folder": self.store.collection.root.resolve().name,
            "file": str(self.store.path),
            "total": len(self.to_label),
            "given": len(said) - given[""],
            "progress": session.progress and dict(session.progress),
            "error": session.error or session.trouble,
            "proposed": [(name, len(ids)) for name, ids in self.store.proposed.items()],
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
            {"name": name, "key": key, "given": given[name], "guessed": guessed.get(name, 0)}
            for name, key in self.store.keys.items()
        ]
        return state

    def grid(self, view: str, name: str) -> list[list[Card]]:
        """Return groups of images. ``name`` is the class, in a class's views."""
        if view in ("given", "none", "skipped"):
            wanted, entries = f"={name}" if view == "given" else view, self.store.entries
            found = (
                n for n in reversed(entries) if entries[n].answer == wanted and n in self.to_label
            )
            return [[(self.number_of[image], "", 0) for image in found]]
        if view == "wrong":
            return [self._suspects()]
        if self.session.latest is None:
            return []
        live, answer = self.session.latest
        if view == "unreadable":
            return [[(self.number_of[image], "", 0) for image in answer.corpus.skipped]]
        if view == "unfit":
            return [self._cards(answer, rows) for rows in live.stranger_groups(answer)]
        if view == "copies":
            return [self._cards(answer, rows) for rows in copy_groups(answer.corpus)]
        if name not in answer.corpus.classes:
            return []
        confidence, labels = answer.guesses
        rows = (answer.open & (labels == answer.corpus.classes.index(name))).nonzero()[:, 0]
        order = confidence[rows].argsort(descending=view == "surest", stable=True)
        return [self._cards(answer, rows[order])]

    def _cards(self, answer: Answer, rows: Tensor) -> list[Card]:
        ids, names = answer.corpus.train.ids, [*answer.corpus.classes, ""]
        columns = (column[rows].tolist() for column in answer.guesses)
        return [
            (self.number_of[ids[row]], names[guess], round(sure, 2))
            for row, sure, guess in zip(rows.tolist(), *columns, strict=True)
        ]

    def _queue(self, answer: Answer, picks: list[tuple[int, str]]) -> list[tuple[Any, ...]]:
        picks = [
            pick for pick in picks if answer.corpus.train.ids[pick[0]] not in self.store.entries
        ]
        cards = self._cards(answer, torch.tensor([row for row, _ in picks], dtype=torch.long))
        return [(*card, how) for card, (_, how) in zip(cards, picks, strict=True)]

    def _suspects(self) -> list[Card]:
        """Of the labels that the user has neither changed nor kept."""
        if not ((answer := self.session.checked) and answer.audit):
            return []
        train, classes, audit = answer.corpus.train, answer.corpus.classes, answer.audit
        cards = []
        for row, guess, score in zip(
            *(column[audit.flagged].tolist() for column in audit[:3]), strict=True
        ):
            name, label = train.ids[row], classes[train.labels[row]]
            if (
                self.store.entries.get(name, NOTHING).label
                == label
                != self.store.memo.kept.get(name)
            ):
                cards.append((self.number_of[name], classes[guess], round(score, 2)))
        return cards

    def _trust(self) -> dict[str, Any] | None:
        """The percent of the guesses that is right."""
        answer = self.session.checked
        if not (answer and answer.counts.sum() and (estimate := answer.estimate())):
            return None
        right, high, low = (100 - error for error in (estimate["error"], *estimate["interval"]))
        return {"right": right, "low": low, "high": high, "checks": estimate["n_held_out"]}
