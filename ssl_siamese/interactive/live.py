"""Guesses and suggestions for fixed features, anew after each label, by ``train``'s own code."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ssl_siamese.data.classes import class_names
from ssl_siamese.data.corpus import Corpus
from ssl_siamese.interactive.collection import Entry
from ssl_siamese.labeling import UNLABELED
from ssl_siamese.labeling.closest import Closest
from ssl_siamese.labeling.memory import UNFAMILIAR, doubted
from ssl_siamese.labeling.suggestions import MOST_CANDIDATES, Coverage, in_groups
from ssl_siamese.training.cross_validation import FoldAnswer, HeldOut, cross_validate
from ssl_siamese.training.frozen import SHARES_TEMPERATURE, FrozenGuesser, temperature_of
from ssl_siamese.training.recipe import Recipe

# The first picks only cover the folder. Of the later ones, one in so many is drawn at random.
COVERING_PICKS, RANDOM_EVERY = 20, 5
MOST_GROUPS, IMAGES_A_GROUP = 20, 15


@dataclass(frozen=True)
class Answer:
    """What the labels so far say of every image.

    Attributes:
        corpus: With those labels.
        open: ``[n]``, true for the images that have no label and may be of a class.
        distances: ``[n, classes]``, or ``None`` until there are two classes.
        picks: The rows to label next, each ``suggested`` or ``random``.
        checks: The next rows of the random order.
        held_out: What the folds found, once ``Live.checked``.
    """

    corpus: Corpus
    open: Tensor
    distances: Tensor | None
    familiarity: Tensor
    picks: list[tuple[int, str]]
    checks: list[int]
    temperature: float = SHARES_TEMPERATURE
    held_out: HeldOut | None = None

    @cached_property
    def guesses(self) -> tuple[Tensor, Tensor]:
        """Each row's confidence, and its class or -1."""
        if self.distances is None:
            return torch.zeros(len(self.open)), torch.full((len(self.open),), UNLABELED)
        probabilities = torch.softmax(-self.distances / self.temperature, dim=1)
        confidence, labels = doubted(probabilities, self.familiarity).max(dim=1)
        return confidence, labels.masked_fill_(self.familiarity < UNFAMILIAR, UNLABELED)

    @property
    def strangers(self) -> Tensor:
        return (self.open & (self.familiarity < UNFAMILIAR)).nonzero()[:, 0]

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
        self.guesser = FrozenGuesser(corpus, recipe, torch.device("cpu"))
        self.features = self.guesser.guesser.answer.features
        self.centre = self.features.mean(dim=0)
        rows = torch.from_numpy(np.random.default_rng(seed).permutation(len(corpus.train)))
        self.random_order = rows[corpus.groups[rows] == rows]  # One of each set of copies.
        self.candidates = self.random_order[-MOST_CANDIDATES:].sort().values
        candidates = self.points(self.candidates)
        self.coverage, self.covered = Coverage(candidates), Closest(candidates, self.points)
        self.temperature = SHARES_TEMPERATURE

    def points(self, rows: Tensor) -> Tensor:
        return normalize(self.features[self.guesser.point_of[rows]] - self.centre, dim=1)

    def answer(self, entries: dict[str, Entry], count: int) -> Answer:
        """Guess from ``entries``, and pick ``count`` images."""
        said = {self.row_of[name]: entry for name, entry in entries.items() if name in self.row_of}
        corpus, rows = self._labeled(said), torch.tensor(list(said), dtype=torch.long)
        labels, groups = corpus.train.labels, corpus.groups
        is_open = labels == UNLABELED
        is_open[[row for row, entry in said.items() if entry.status == "none"]] = False
        distances, familiarity = None, torch.ones(len(labels))
        if len(corpus.classes) > 1:
            distances, familiarity = self.guesser.judge(labels)

        free = ~torch.isin(groups, groups[rows])
        drawable = free & (familiarity >= UNFAMILIAR)
        checks = self.random_order[drawable[self.random_order]][:count].tolist()
        kinds = _kinds([entry.picked for entry in said.values()], count, len(checks))
        drawn = checks[: kinds.count("random")]
        free[drawn] = False
        doubt = torch.ones(len(labels))
        if distances is not None and len(said) >= COVERING_PICKS:
            shares = doubted(torch.softmax(-distances / SHARES_TEMPERATURE, dim=1), familiarity)
            best, second = shares.topk(2).values.T
            doubt = (1 - best + second) ** 2
        hard = self._hard(rows, doubt * is_open, free, kinds.count("suggested"))
        queues = {"random": iter(drawn), "suggested": iter(hard)}
        picks = [(row, how) for how in kinds if (row := next(queues[how], None)) is not None]
        return Answer(corpus, is_open, distances, familiarity, picks, checks, self.temperature)

    def checked(self, answer: Answer, between_folds: Callable[[], None] = lambda: None) -> Answer:
        """Add the folds, which estimate the error and calibrate the confidence."""
        if answer.distances is None:
            return answer

        def fold(corpus: Corpus, number: int) -> FoldAnswer:
            between_folds()
            return self.guesser.fold(corpus.train.labels)

        held_out = cross_validate(answer.corpus, self.folds, self.seed, fold, SHARES_TEMPERATURE)
        self.temperature = temperature_of(held_out)
        return replace(answer, held_out=held_out, temperature=self.temperature)

    def stranger_groups(self, answer: Answer) -> list[Tensor]:
        rows = answer.strangers
        count = min(MOST_GROUPS, 1 + len(rows) // IMAGES_A_GROUP)
        return [rows[g] for g in in_groups(self.points(rows), answer.guesses[0][rows], count)]

    def _labeled(self, said: dict[int, Entry]) -> Corpus:
        train, classes = self.corpus.train, class_names(entry.label for entry in said.values())
        codes = {name: code for code, name in enumerate(classes)} | {"": UNLABELED}
        labels = torch.full((len(train),), UNLABELED)
        labels[list(said)] = torch.tensor([codes[entry.label] for entry in said.values()]).long()
        picked = {train.ids[row]: entry.picked for row, entry in said.items() if entry.picked}
        train = replace(train, labels=labels, picked=picked)
        return replace(self.corpus, classes=classes, train=train)

    def _hard(self, known: Tensor, doubt: Tensor, free: Tensor, count: int) -> list[int]:
        covered, rows = self.covered(known), self.candidates
        hard = rows[self.coverage.choose(covered, doubt[rows], count, free[rows])].tolist()
        if len(hard) < count:  # The candidates of a large folder have run out.
            free[hard] = False
            rest = self.random_order[free[self.random_order]]
            hard += rest[doubt[rest].argsort(descending=True)][: count - len(hard)].tolist()
        return hard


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
