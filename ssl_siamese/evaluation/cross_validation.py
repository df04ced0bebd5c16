"""Estimate the error from the given labels alone, by hiding some and guessing them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.split import rows_of
from ssl_siamese.evaluation.by_class import class_figures
from ssl_siamese.evaluation.dependence import label_clusters
from ssl_siamese.evaluation.intervals import interval
from ssl_siamese.labeling import UNLABELED

# A few labels say little of the temperature, so it is held to within about this factor.
TEMPERATURE_DOUBT = 1.5
# With fewer labels that count, the estimate says little.
ENOUGH_LABELS = 30
# A hidden label looks wrong if another class is nearer by this many usual temperatures.
SUSPECT_GAP = 2.8


class FoldAnswer(NamedTuple):
    """Each training image's label or -1, its distances to the classes, and its first guess."""

    guesses: Tensor
    distances: Tensor
    supervised: Tensor


@dataclass(frozen=True)
class HeldOut:
    """What became of given labels, each in a fold that saw neither it nor its like.

    Attributes:
        rows: ``[m]``, into the training images. An image with copies is there once.
        labels: ``[m]``, as given, with -1 for none of the classes.
        fair: ``[m]``, false for those that we chose for being hard, or gave no class.
        guesses, distances, supervised: The rows of that fold's answer.
        usual_temperature: Divides such distances, to make probabilities of them.
        n_reviewed: The labels that were given in a grid of guesses.
        is_sample: Whether we drew every fair label at random. They then need no weights.
        n_alone: Those of them that are their class's only label, and count as errors.
        clusters: ``[m]``, the same for labels that are not independent.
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
    clusters: Tensor | None = None

    def estimate(self, shares: Tensor) -> dict[str, Any] | None:
        """Return the error in percent, with its 95% interval, if any label is fair.

        Args:
            shares: Of each class in the pool. People label about as many of each class, however
                rare, so each label counts by its class's share.
        """
        labels, clusters = self.labels[self.fair], self._clusters[self.fair]
        if not len(labels):
            return None
        weights = self._class_weights(shares)[labels]
        # Kish's effective number, in which a cluster is one observation.
        count = float(
            weights.sum() ** 2 / clusters.bincount(weights).square().sum().clamp(min=1e-30)
        )
        total, count = max(float(weights.sum()) + self.n_alone, 1e-30), count + self.n_alone
        error, supervised = (
            (float(weights[guesses[self.fair] != labels].sum()) + self.n_alone) / total
            for guesses in (self.guesses, self.supervised)
        )
        low, high = interval(error, count)
        # Guesses that the user has confirmed in bulk may leave all the errors in the rest.
        high = min(1, high * (1 + self.n_reviewed / max(1, float(shares.sum()))))
        # Of a class that has no fair label, any image may be wrong.
        unchecked = 1 - float(
            shares[labels[labels >= 0].unique()].sum() / shares.sum().clamp(min=1e-9)
        )
        unchecked *= bool(shares.sum()) and not self.is_sample
        return {
            "error": 100 * error,
            "interval": [100 * low * (1 - unchecked), 100 * (high + (1 - high) * unchecked)],
            "n_held_out": len(labels),
            "supervised_only_error": 100 * supervised,
            "n_effective": round(count, 1),
            "n_suggested": int((~self.fair & (self.guesses >= 0)).sum()),
            "too_few": count < ENOUGH_LABELS,
        }

    def by_class(self, classes: Sequence[str], shares: Tensor) -> dict[str, Any]:
        """Return each class's figures, as they would be in a pool of these ``shares``."""
        if not (used := self.fair & (self.labels >= 0)).any():
            return {}
        labels = self.labels[used]
        distinct = torch.stack([labels, self._clusters[used]]).unique(dim=1)[0]
        weights, counts = (
            self._class_weights(shares)[:-1],
            distinct.bincount(minlength=len(classes)),
        )
        return class_figures(classes, labels, self.guesses[used], weights.clamp(min=1e-6), counts)

    @property
    def _clusters(self) -> Tensor:
        return torch.arange(len(self.rows)) if self.clusters is None else self.clusters

    def _class_weights(self, shares: Tensor) -> Tensor:
        """Return the weight of a label of each class, at a mean of 1, and last that of "none"."""
        labels = self.labels[self.fair]
        counts, even = (
            labels[labels >= 0].bincount(minlength=len(shares)),
            torch.ones(len(shares) + 1),
        )
        weights = shares.double() / counts.clamp(min=1) * (counts > 0)
        if self.is_sample or not weights.any():
            return even.double()
        weights *= counts.sum() / (weights * counts).sum()
        # Weights that hardly differ would only add noise.
        if counts.sum() / (weights.square() * counts).sum() >= 0.95:
            return even.double()
        return torch.cat([weights, even[:1]])

    def suspects(self) -> Tensor:
        """Return the rows whose labels look wrong, the worst first."""
        gap, known = SUSPECT_GAP * self.usual_temperature, self.labels >= 0
        return self.rows[known][nearer_to_another(self.distances[known], self.labels[known], gap)]

    def temperature(self, doubt: float = TEMPERATURE_DOUBT) -> float:
        """Return the temperature, near the usual, that makes the given labels likeliest."""
        usual = self.usual_temperature

        def cost(log_factor: float) -> float:
            logits = -self.distances.clamp(max=1e6) / (usual * math.exp(log_factor))
            prior = (log_factor / math.log(doubt)) ** 2 / 2
            return (
                float(cross_entropy(logits, self.labels, ignore_index=-1, reduction="sum")) + prior
            )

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

    A class's only cluster is never hidden, so the result is ``None`` if no class has two.
    """
    train, groups, answers = corpus.train, corpus.groups, corpus.train.answers
    given = rows_of(answers != UNLABELED)
    # An image under two labels has no right answer.
    given = given[~torch.isin(given, corpus.under_two_labels())]
    given = given[np.sort(np.unique(groups[given], return_index=True)[1])]
    if not folds or not len(given):
        return None
    labels, clusters = train.labels[given], label_clusters(corpus, given)
    how = [train.picked.get(train.ids[row]) for row in given.tolist()]
    is_random = torch.tensor([picked == "random" for picked in how])
    # People answer "none" to what catches their eye, so only a random check's counts.
    fair = is_random | (torch.tensor([picked is None for picked in how]) & (labels >= 0))
    fold_of = _folds(labels, clusters, folds, seed)
    if not (used := fold_of >= 0).any():
        return None

    parts = []
    for number, fold in enumerate(fold_of[used].unique(), 1):
        rows = given[here := fold_of == fold]
        hidden = torch.isin(groups, groups[rows])
        kept = {train.ids[row] for row in rows_of(~hidden & (answers != train.labels)).tolist()}
        visible = train.labels.masked_fill(hidden, UNLABELED)
        fewer = replace(train, labels=visible, statuses=dict.fromkeys(kept, "none"))
        found = answer(replace(corpus.visible, train=fewer), number)
        guesses, distances, supervised = (column[rows] for column in found)
        counts = fair[here] & (guesses != UNLABELED)
        parts.append((rows, labels[here], counts, guesses, distances, supervised, clusters[here]))
    *columns, in_order = map(torch.cat, zip(*parts, strict=True))
    is_sample = bool((fair == is_random).all())
    n_reviewed, n_alone = how.count("reviewed"), int((is_random & ~used).sum()) * is_sample
    return HeldOut(*columns, usual_temperature, n_reviewed, is_sample, n_alone, in_order)  # type: ignore[call-arg,arg-type]


def _folds(labels: Tensor, clusters: Tensor, folds: int, seed: int) -> Tensor:
    """Return each label's fold. It is -1 for a cluster without which a class would have none."""
    order = torch.from_numpy(np.random.default_rng([seed, 2]).permutation(len(labels)))
    order = order[labels[order].argsort(stable=True)]  # Dealt out, each class meets every fold.
    homes = torch.stack([labels, clusters]).unique(dim=1)
    alone = ((homes[0] + 1).bincount()[homes[0] + 1] == 1) & (homes[0] >= 0)
    dealt = dict.fromkeys(clusters[order[~torch.isin(clusters[order], homes[1, alone])]].tolist())
    number = {cluster: at % folds for at, cluster in enumerate(dealt)}
    fold_of = torch.tensor([number.get(cluster, -1) for cluster in clusters.tolist()])
    # The user's groups may hold several classes, and so put all of one into a fold.
    for label in labels[labels >= 0].unique():
        if len(fold_of[own := labels == label].unique()) == 1:
            fold_of[clusters == clusters[own][0]] = -1
    return fold_of
