"""Guesses and suggestions for fixed features, anew after each label, by ``train``'s own code."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ssl_siamese.data.classes import class_names
from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.sources.entries import Entry
from ssl_siamese.data.split import rows_of
from ssl_siamese.engine.recipe import Recipe
from ssl_siamese.evaluation.audit import Audit, audit
from ssl_siamese.evaluation.cross_validation import HeldOut
from ssl_siamese.labeling import UNLABELED
from ssl_siamese.labeling.predictions import Predictions
from ssl_siamese.labeling.suggestions import COVERING_PICKS, Suggester
from ssl_siamese.methods.adapt import AdaptedTransducer
from ssl_siamese.methods.transducer import Transducer

# After the covering picks, one in so many is drawn at random.
RANDOM_EVERY = 5
MOST_GROUPS = 20


@dataclass(frozen=True)
class Answer:
    """What the labels so far say of every image.

    Attributes:
        corpus: With those labels.
        open: ``[n]``, true for the images that have no answer.
        predictions: ``None`` until there are two classes.
        picks: The rows to label next, each ``suggested`` or ``random``.
        checks: The next rows of the random order.
        held_out, audit: The folds' findings, and how wrong each label looks, once ``Live.checked``.
    """

    corpus: Corpus
    open: Tensor
    predictions: Predictions | None
    picks: list[tuple[int, str]]
    checks: list[int]
    held_out: HeldOut | None = None
    audit: Audit | None = None

    @cached_property
    def guesses(self) -> tuple[Tensor, Tensor]:
        """Each row's confidence, and its class or -1."""
        if self.predictions is None:
            return torch.zeros(len(self.open)), torch.full((len(self.open),), UNLABELED)
        labels = self.predictions.labels.masked_fill(self.predictions.strangers, UNLABELED)
        return self.predictions.probabilities.amax(dim=1), labels

    @property
    def strangers(self) -> Tensor:
        return rows_of(self.open & (self.predictions.strangers if self.predictions else False))

    @property
    def counts(self) -> Tensor:
        """Of each class's guesses."""
        labels = self.guesses[1][self.open]
        return torch.bincount(labels[labels >= 0], minlength=len(self.corpus.classes))

    def estimate(self) -> dict[str, Any] | None:
        return self.held_out.estimate(self.counts) if self.held_out else None


class Live:
    """Does once all that depends on ``corpus``'s features alone."""

    def __init__(self, corpus: Corpus, recipe: Recipe, seed: int = 0) -> None:
        self.corpus, self.folds, self.seed = corpus, recipe.folds, seed
        self.row_of = {name: row for row, name in enumerate(corpus.train.ids)}
        cpu = torch.device("cpu")
        # The metric's rounds would take seconds for each label.
        self.transducer = (
            AdaptedTransducer(corpus, replace(recipe.loop, meta_iterations=0), cpu)
            if corpus.n_patterns
            else Transducer(corpus, recipe.labeler, None, cpu)
        )
        self.suggester = Suggester(self.transducer.points, corpus.groups, seed)
        self.temperature = self.transducer.temperature(None)

    def answer(self, entries: dict[str, Entry], count: int) -> Answer:
        """Guess from ``entries``, and pick ``count`` images."""
        corpus = self.labeled(entries)
        said = {self.row_of[n]: e for n, e in entries.items() if n in self.row_of and e.answer}
        rows = torch.tensor(list(said), dtype=torch.long)
        is_open = torch.ones(len(corpus.train), dtype=torch.bool).index_fill_(0, rows, False)
        found = self.transducer.predict(corpus) if len(corpus.classes) > 1 else None
        checks = self.suggester.random(rows, found)[:count].tolist()
        kinds = _kinds([entry.picked for entry in said.values()], count, len(checks))
        picks = self.suggester.pick(rows, found, kinds)
        return self._calibrated(Answer(corpus, is_open, found, picks, checks))

    def checked(self, answer: Answer, between_folds: Callable[[], None] = lambda: None) -> Answer:
        """Add the folds, which estimate the error and calibrate the confidence."""
        if answer.predictions is None:
            return answer
        found = self.transducer.cross_validate(answer.corpus, self.folds, self.seed, between_folds)
        self.temperature = self.transducer.temperature(found)
        judged = audit(answer.corpus, self.transducer.points, between_folds)
        return self._calibrated(replace(answer, held_out=found, audit=judged))

    def stranger_groups(self, answer: Answer) -> list[Tensor]:
        return self.suggester.in_groups(answer.strangers, answer.guesses[0], MOST_GROUPS)

    def _calibrated(self, answer: Answer) -> Answer:
        found = answer.predictions and replace(answer.predictions, temperature=self.temperature)
        return replace(answer, predictions=found)

    def labeled(self, entries: dict[str, Entry]) -> Corpus:
        said = {name: entry for name, entry in entries.items() if name in self.row_of}
        train, classes = self.corpus.train, class_names(entry.label for entry in said.values())
        codes = {name: code for code, name in enumerate(classes)} | {"": UNLABELED}
        labels, rows = torch.full((len(train),), UNLABELED), [self.row_of[name] for name in said]
        labels[rows] = torch.tensor([codes[entry.label] for entry in said.values()]).long()
        picked, statuses, groups = (
            {name: value for name, entry in said.items() if (value := getattr(entry, key))}
            for key in ("picked", "status", "group")
        )
        train = replace(train, labels=labels, picked=picked, statuses=statuses, groups=groups)
        return replace(self.corpus, classes=classes, train=train)


def _kinds(so_far: list[str], count: int, most_random: int) -> list[str]:
    """Return how each next image is picked. Random checks that the user asked for count too."""
    kinds: list[str] = []
    random = so_far.count("random")
    done = random + so_far.count("suggested") + so_far.count("")
    for number in range(done + 1, done + count + 1):
        # At fixed places, so that labels given elsewhere bring no run of random ones.
        due = number % RANDOM_EVERY == 0 and random < (number - COVERING_PICKS) // RANDOM_EVERY
        is_random = due and kinds.count("random") < most_random
        kinds.append("random" if is_random else "suggested")
        random += is_random
    return kinds
