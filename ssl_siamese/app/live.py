"""Guesses and suggestions for fixed features, anew after each label, by ``train``'s own code."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ssl_siamese.app.collection import Entry
from ssl_siamese.data.classes import class_names
from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.split import rows_of
from ssl_siamese.engine.recipe import Recipe
from ssl_siamese.evaluation.cross_validation import HeldOut
from ssl_siamese.labeling import UNLABELED
from ssl_siamese.labeling.predictions import Predictions
from ssl_siamese.labeling.suggestions import COVERING_PICKS, Suggester
from ssl_siamese.methods.adapt import AdaptedTransducer
from ssl_siamese.methods.transducer import Transducer, temperature_of

# After the covering picks, one in so many is drawn at random.
RANDOM_EVERY = 5
MOST_GROUPS = 20


@dataclass(frozen=True)
class Answer:
    """What the labels so far say of every image.

    Attributes:
        corpus: With those labels.
        open: ``[n]``, true for the images that have no label and may be of a class.
        predictions: ``None`` until there are two classes.
        picks: The rows to label next, each ``suggested`` or ``random``.
        checks: The next rows of the random order.
        held_out: What the folds found, once ``Live.checked``.
    """

    corpus: Corpus
    open: Tensor
    predictions: Predictions | None
    picks: list[tuple[int, str]]
    checks: list[int]
    held_out: HeldOut | None = None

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
        self.temperature = temperature_of(None)

    def answer(self, entries: dict[str, Entry], count: int) -> Answer:
        """Guess from ``entries``, and pick ``count`` images."""
        said = {self.row_of[name]: entry for name, entry in entries.items() if name in self.row_of}
        corpus, rows = self._labeled(said), torch.tensor(list(said), dtype=torch.long)
        is_open = corpus.train.labels == UNLABELED
        is_open[[row for row, entry in said.items() if entry.status == "none"]] = False
        found = self.transducer.predict(corpus.train.labels) if len(corpus.classes) > 1 else None
        checks = self.suggester.random(rows, found)[:count].tolist()
        kinds = _kinds([entry.picked for entry in said.values()], count, len(checks))
        picks = self.suggester.pick(rows, found, kinds)
        return self._calibrated(Answer(corpus, is_open, found, picks, checks))

    def checked(self, answer: Answer, between_folds: Callable[[], None] = lambda: None) -> Answer:
        """Add the folds, which estimate the error and calibrate the confidence."""
        if answer.predictions is None:
            return answer
        found = self.transducer.cross_validate(answer.corpus, self.folds, self.seed, between_folds)
        self.temperature = temperature_of(found)
        return self._calibrated(replace(answer, held_out=found))

    def stranger_groups(self, answer: Answer) -> list[Tensor]:
        return self.suggester.in_groups(answer.strangers, answer.guesses[0], MOST_GROUPS)

    def _calibrated(self, answer: Answer) -> Answer:
        found = answer.predictions and replace(answer.predictions, temperature=self.temperature)
        return replace(answer, predictions=found)

    def _labeled(self, said: dict[int, Entry]) -> Corpus:
        train, classes = self.corpus.train, class_names(entry.label for entry in said.values())
        codes = {name: code for code, name in enumerate(classes)} | {"": UNLABELED}
        labels = torch.full((len(train),), UNLABELED)
        labels[list(said)] = torch.tensor([codes[entry.label] for entry in said.values()]).long()
        picked = {train.ids[row]: entry.picked for row, entry in said.items() if entry.picked}
        train = replace(train, labels=labels, picked=picked)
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
