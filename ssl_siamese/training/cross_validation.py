"""Estimate the error from the given labels alone, by hiding some and running the loop again."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.labeling import UNLABELED

log = logging.getLogger(__name__)

Z_95 = 1.96
# A few labels say little of the temperature, so it is held to within about this factor.
TEMPERATURE_DOUBT = 1.5


@dataclass(frozen=True)
class HeldOut:
    """What became of given labels, each in a run that did not see it.

    Attributes:
        rows: ``[m]``, into the training images.
        labels: ``[m]``, as given.
        guesses: ``[m]``, as that run labeled them.
        distances: ``[m, classes]``, in that run's embedding.
    """

    rows: Tensor
    labels: Tensor
    guesses: Tensor
    distances: Tensor

    def estimate(self) -> dict[str, Any]:
        """Return the error in percent, with Wilson's 95% interval."""
        count, wrong = len(self.rows), int((self.guesses != self.labels).sum())
        centre = (wrong + Z_95**2 / 2) / (count + Z_95**2)
        half = Z_95 * math.sqrt(wrong * (count - wrong) / count + Z_95**2 / 4) / (count + Z_95**2)
        interval = [100 * max(0, centre - half), 100 * min(1, centre + half)]
        return {"error": 100 * wrong / count, "interval": interval, "n_held_out": count}

    def temperature(self, usual: float) -> float:
        """Return the temperature, near the ``usual``, that makes the given labels likeliest."""

        def cost(log_factor: float) -> float:
            logits = -self.distances.clamp(max=1e6) / (usual * math.exp(log_factor))
            prior = (log_factor / math.log(TEMPERATURE_DOUBT)) ** 2 / 2
            return float(cross_entropy(logits, self.labels, reduction="sum")) + prior

        return usual * math.exp(min(np.linspace(-3, 3, 121).tolist(), key=cost))


def cross_validate(
    corpus: Corpus, folds: int, seed: int, train: Callable[[Corpus, int], tuple[Tensor, Tensor]]
) -> HeldOut | None:
    """Call ``train(corpus, fold)`` with each fold's labels hidden. Their images join the pool.

    ``train`` returns each training image's label and its distances to the classes.
    A class's only label is never hidden, so the result is ``None`` if no class has two.
    """
    labels = corpus.train.labels
    given = (labels != UNLABELED).nonzero()[:, 0]
    given = given[torch.bincount(labels[given])[labels[given]] > 1]
    if not folds or not len(given):
        return None
    given = given[np.random.default_rng([seed, 2]).permutation(len(given))]
    given = given[labels[given].argsort(stable=True)]  # Dealt out, each class meets every fold.

    parts, folds = [], min(folds, len(given))
    for fold in range(folds):
        log.info("Cross-validation: fold %d of %d.", fold + 1, folds)
        rows = given[fold::folds]
        hidden = replace(corpus.train, labels=labels.index_fill(0, rows, UNLABELED))
        guesses, distances = train(Corpus(corpus.classes, hidden), fold + 1)
        parts.append((rows, labels[rows], guesses[rows], distances[rows]))
    return HeldOut(*(torch.cat(column) for column in zip(*parts, strict=True)))
