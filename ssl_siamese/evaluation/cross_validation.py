"""Estimate the error from the given labels alone, by hiding some and guessing them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import betaincinv
from torch import Tensor
from torch.nn.functional import cross_entropy

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.labeling import UNLABELED

# A few labels say little of the temperature, so it is held to within about this factor.
TEMPERATURE_DOUBT = 1.5
# With fewer labels that count, the estimate says little.
ENOUGH_LABELS = 30
# A hidden label looks wrong if another class is nearer by this many usual temperatures.
SUSPECT_GAP = 2.8


class FoldAnswer(NamedTuple):
    """Each training image's label, its distances to the classes, and the first fit's label."""

    guesses: Tensor
    distances: Tensor
    supervised: Tensor


@dataclass(frozen=True)
class HeldOut:
    """What became of given labels, each in a fold that saw neither it nor its copies.

    Attributes:
        rows: ``[m]``, into the training images. An image with copies is there once.
        labels: ``[m]``, as given.
        fair: ``[m]``, false for those that we chose for being hard.
        guesses, distances, supervised: The rows of that fold's answer.
        usual_temperature: Divides such distances, to make probabilities of them.
        n_reviewed: The labels that were given in a grid of guesses.
        is_sample: Whether we drew every fair label at random. They then need no weights.
        n_alone: Those of them that are their class's only label, and count as errors.
    """

    rows: Tensor
    labels: Tensor
    fair: Tensor
    guesses: Tensor
    distances: Tensor
    supervised: Tensor
    usual_temperature: float
    n_reviewed: int = 0
    is_sample: bool = False
    n_alone: int = 0

    def estimate(self, shares: Tensor) -> dict[str, Any] | None:
        """Return the error in percent, with its 95% interval, if any label is fair.

        Args:
            shares: Of each class in the pool. People label about as many of each class, however
                rare, so each label counts by its class's share.
        """
        labels = self.labels[self.fair]
        if not len(labels):
            return None
        weights = (shares.double() / torch.bincount(labels, minlength=len(shares)))[labels]
        count = float(weights.sum() ** 2 / weights.square().sum())  # Kish's effective number.
        # Weights that hardly differ would only add noise.
        if self.is_sample or not count < 0.95 * len(labels):
            weights, count = torch.ones_like(weights), len(labels) + self.n_alone
        total = float(weights.sum()) + self.n_alone
        error, supervised = (
            (float(weights[guesses[self.fair] != labels].sum()) + self.n_alone) / total
            for guesses in (self.guesses, self.supervised)
        )
        # Clopper and Pearson's. Wilson's is too narrow near no error, where we often are.
        wrong, right = error * count, (1 - error) * count
        low = float(betaincinv(wrong, right + 1, 0.025)) if wrong > 0 else 0
        high = float(betaincinv(wrong + 1, right, 0.975)) if right > 0 else 1
        # Guesses that the user has confirmed in bulk may leave all the errors in the rest.
        high = min(1, high * (1 + self.n_reviewed / max(1, float(shares.sum()))))
        # Of a class that has no fair label, any image may be wrong.
        unchecked = 1 - float(shares[labels.unique()].sum() / shares.sum().clamp(min=1e-9))
        unchecked *= bool(shares.sum()) and not self.is_sample
        return {
            "error": 100 * error,
            "interval": [100 * low * (1 - unchecked), 100 * (high + (1 - high) * unchecked)],
            "n_held_out": len(labels),
            "supervised_only_error": 100 * supervised,
            "n_effective": round(count, 1),
            "n_suggested": len(self.labels) - len(labels),
            "too_few": count < ENOUGH_LABELS,
        }

    def suspects(self) -> Tensor:
        """Return the rows whose labels look wrong, the worst first."""
        gap = SUSPECT_GAP * self.usual_temperature
        return self.rows[nearer_to_another(self.distances, self.labels, gap)]

    def temperature(self, doubt: float = TEMPERATURE_DOUBT) -> float:
        """Return the temperature, near the usual, that makes the given labels likeliest."""
        usual = self.usual_temperature

        def cost(log_factor: float) -> float:
            logits = -self.distances.clamp(max=1e6) / (usual * math.exp(log_factor))
            prior = (log_factor / math.log(doubt)) ** 2 / 2
            return float(cross_entropy(logits, self.labels, reduction="sum")) + prior

        return usual * math.exp(min(np.linspace(-3, 3, 121).tolist(), key=cost))


def nearer_to_another(distances: Tensor, labels: Tensor, gap: float = 0) -> Tensor:
    """Return the rows that are more than ``gap`` nearer to another class, the worst first."""
    excess = distances.gather(1, labels[:, None])[:, 0] - distances.amin(dim=1)
    order = excess.argsort(descending=True, stable=True)
    return order[(excess[order] > gap) & torch.isfinite(excess[order])]


def cross_validate(
    corpus: Corpus,
    folds: int,
    seed: int,
    answer: Callable[[Corpus, int], FoldAnswer],
    usual_temperature: float,
) -> HeldOut | None:
    """Call ``answer(corpus, fold)`` with each fold's labels hidden. Their images join the pool.

    A class's only image is never hidden, so the result is ``None`` if no class has two.
    """
    labels, groups = corpus.train.labels, corpus.groups
    given = (labels != UNLABELED).nonzero()[:, 0]
    # An image under two labels has no right answer.
    given = given[~torch.isin(given, corpus.under_two_labels())]
    given = given[np.sort(np.unique(groups[given], return_index=True)[1])]
    alone = torch.bincount(labels[given])[labels[given]] == 1
    how = [corpus.train.picked.get(corpus.train.ids[row]) for row in given.tolist()]
    is_sample, n_alone = None not in how, [*compress(how, alone.tolist())].count("random")
    given = given[~alone]
    if not folds or not len(given):
        return None
    given = given[np.random.default_rng([seed, 2]).permutation(len(given))]
    given = given[labels[given].argsort(stable=True)]  # Dealt out, each class meets every fold.

    parts, folds, picked = [], min(folds, len(given)), corpus.train.picked
    for fold in range(folds):
        rows = given[fold::folds]
        visible = labels.masked_fill(torch.isin(groups, groups[rows]), UNLABELED)
        hidden = Corpus(corpus.classes, replace(corpus.train, labels=visible), copies=corpus.copies)
        fair = [picked.get(corpus.train.ids[row], "random") == "random" for row in rows.tolist()]
        answers = (column[rows] for column in answer(hidden, fold + 1))
        parts.append((rows, labels[rows], torch.tensor(fair), *answers))
    columns: Any = map(torch.cat, zip(*parts, strict=True))
    counts = list(picked.values()).count("reviewed"), is_sample, n_alone * is_sample
    return HeldOut(*columns, usual_temperature, *counts)  # type: ignore[call-arg,arg-type]
