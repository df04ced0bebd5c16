"""Labels and confidence where the labeler's points never change, as in ``recipe=transfer``.

One graph then serves the loop and every fold, and the labeler's own probabilities are the result.
"""

import logging
from typing import NamedTuple

import torch
from torch import Tensor

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.labeling import UNLABELED, Guess, Spread
from ssl_siamese.labeling.guesser import Guesser
from ssl_siamese.labeling.memory import Memory, doubted
from ssl_siamese.labeling.neighbors import LARGEST_EXACT_POOL
from ssl_siamese.labeling.priors import class_proportions, owed_to_pool
from ssl_siamese.labeling.ridge import ridge_scores
from ssl_siamese.models import LinearHead
from ssl_siamese.models.blueprint import Blueprint
from ssl_siamese.training.cross_validation import FoldAnswer, HeldOut
from ssl_siamese.training.recipe import Recipe

log = logging.getLogger(__name__)

# Divides the logarithms of the labeler's shares, and the folds move it by about that factor.
SHARES_TEMPERATURE, TEMPERATURE_DOUBT = 0.9, 1.25


def has_frozen_points(corpus: Corpus, recipe: Recipe) -> bool:
    settings, network = recipe.pseudo_labels, recipe.network
    return (
        type(recipe.labeler) is Spread
        and corpus.train.kind == "features"
        and isinstance(network, Blueprint)
        and network.network_class() is LinearHead  # Its hidden features are its inputs.
        and (settings.features, settings.components, settings.relabel) == ("hidden", None, True)
        and recipe.meta_iterations > 0
    )


class Frozen(NamedTuple):
    """The labeler's answer for each training image, and what the model takes along of it."""

    guess: Guess
    probabilities: Tensor
    familiarity: Tensor
    memory: Memory


class FrozenGuesser:
    """Guesses from the inputs themselves. Exact copies are one point of its graph."""

    def __init__(self, corpus: Corpus, recipe: Recipe, device: torch.device) -> None:
        self.classes, self.prior = corpus.classes, recipe.pseudo_labels.class_prior
        rows, disputed = torch.arange(len(corpus.train)), corpus.under_two_labels()
        first = corpus.copies.exact if corpus.copies else rows
        distinct, self.point_of = first.index_copy(0, disputed, disputed).unique(
            return_inverse=True
        )
        points = (
            corpus.train.inputs if len(distinct) == len(rows) else corpus.train.inputs[distinct]
        )
        if len(distinct) > LARGEST_EXACT_POOL:
            log.info("Building the graph.")
        self.guesser = Guesser(recipe.labeler, points.to(device))
        self.device = self.guesser.points.device
        self.follow = self.guesser.answer.surroundings.follower()

    def fold(self, labels: Tensor) -> FoldAnswer:
        """Supervised-only is here the labeler's own classifier, on features that are not spread."""
        distances, points = self._distances(labels), self.guesser.answer.points
        supervised = ridge_scores(points, self._of_points(labels).to(points.device)).argmax(dim=1)
        return FoldAnswer(distances.argmin(dim=1), distances, supervised.cpu()[self.point_of])

    def judge(self, given: Tensor) -> tuple[Tensor, Tensor]:
        """Return each image's distances to the classes, and its familiarity."""
        return self._distances(given), self.follow(self._labeled(given)).cpu()[self.point_of]

    def result(self, given: Tensor, held_out: HeldOut | None) -> Frozen:
        guess, familiarity = self._guess(given), self._familiarity(given)
        probabilities = torch.softmax(-_distances(guess) / temperature_of(held_out), dim=1)
        return Frozen(
            guess.take(self.point_of),
            doubted(probabilities, familiarity).cpu()[self.point_of],
            familiarity.cpu()[self.point_of],
            self.guesser.answer.surroundings.memory(self._labeled(given), probabilities),
        )

    def _distances(self, labels: Tensor) -> Tensor:
        if self.prior is None:
            guess = self.guesser.answer.undoubted(self._of_points(labels).to(self.device))
        else:
            guess = self._guess(labels)
        return _distances(guess).cpu()[self.point_of]

    def _familiarity(self, given: Tensor) -> Tensor:
        return self.guesser.answer.surroundings.familiarity(self._labeled(given))

    def _labeled(self, given: Tensor) -> Tensor:
        return self._of_points(given).to(self.device) != UNLABELED

    def _guess(self, labels: Tensor) -> Guess:
        labels, proportions = self._of_points(labels), None
        if (prior := class_proportions(self.prior, self.classes, labels)) is not None:
            proportions = owed_to_pool(prior, labels)
        return self.guesser(labels, proportions)

    def _of_points(self, labels: Tensor) -> Tensor:
        unlabeled = torch.full((len(self.guesser.points),), UNLABELED)
        return unlabeled.scatter_reduce(0, self.point_of, labels, "amax")


def temperature_of(held_out: HeldOut | None) -> float:
    return held_out.temperature(TEMPERATURE_DOUBT) if held_out else SHARES_TEMPERATURE


def _distances(guess: Guess) -> Tensor:
    """Return ``[n, classes]``, which become probabilities as a model's distances do."""
    assert guess.scores is not None
    return -guess.scores.clamp(min=1e-12).log()
