"""Labels and confidence where the labeler's points never change, as in ``recipe=transfer``.

One graph then serves the loop and every fold, and the labeler's own probabilities are the result.
"""

from dataclasses import replace

import torch
from torch import Tensor

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.labeling import UNLABELED, Guess, Spread
from ssl_siamese.labeling.familiarity import doubted
from ssl_siamese.labeling.guesser import Guesser
from ssl_siamese.labeling.priors import class_proportions, owed_to_pool
from ssl_siamese.models import LinearHead
from ssl_siamese.models.blueprint import Blueprint
from ssl_siamese.training.outcome import Outcome
from ssl_siamese.training.recipe import Recipe

# Divides the logarithms of the labeler's shares, and the folds move it by about that factor.
SHARES_TEMPERATURE, TEMPERATURE_DOUBT = 0.9, 1.25


def has_frozen_points(corpus: Corpus, recipe: Recipe) -> bool:
    settings, network = recipe.pseudo_labels, recipe.network
    return (
        isinstance(recipe.labeler, Spread)
        and corpus.train.kind == "features"
        and isinstance(network, Blueprint)
        and network.network_class() is LinearHead  # Its hidden features are its inputs.
        and (settings.features, settings.components, settings.relabel) == ("hidden", None, True)
        and recipe.meta_iterations > 0
    )


class FrozenGuesser:
    """Guesses from the inputs themselves. Exact copies are one point of its graph."""

    def __init__(self, corpus: Corpus, recipe: Recipe, device: torch.device) -> None:
        self.classes, self.prior = corpus.classes, recipe.pseudo_labels.class_prior
        rows, disputed = torch.arange(len(corpus.train)), corpus.under_two_labels()
        first = corpus.copies.exact if corpus.copies else rows
        distinct, self.point_of = first.index_copy(0, disputed, disputed).unique(
            return_inverse=True
        )
        self.guesser = Guesser(recipe.labeler, corpus.train.inputs[distinct].to(device))

    def guess(self, labels: Tensor) -> Guess:
        """Return an answer for every row."""
        labels, proportions = self._of_points(labels), None
        if (prior := class_proportions(self.prior, self.classes, labels)) is not None:
            proportions = owed_to_pool(prior, labels)
        guess = self.guesser(labels, proportions)
        return guess.take(self.point_of)

    def distances(self, labels: Tensor) -> Tensor:
        """Return ``[n, classes]``, which become probabilities as a model's distances do."""
        scores = self.guess(labels).scores
        assert scores is not None
        return -scores.cpu().clamp(min=1e-12).log()

    def calibrated(self, outcome: Outcome) -> Outcome:
        """Give the outcome the labeler's probabilities, and make its model as sure as those."""
        given, held_out = outcome.split.given_labels, outcome.held_out
        temperature = held_out.temperature(TEMPERATURE_DOUBT) if held_out else SHARES_TEMPERATURE
        probabilities = torch.softmax(-self.distances(given) / temperature, dim=1)
        labeled = self._of_points(given).to(self.guesser.points.device) != UNLABELED
        familiarity, fit = self.guesser.answer.familiarity(labeled)
        fit = fit.cpu()[self.point_of]

        classifier = replace(outcome.classifier, familiarity=familiarity)
        if (pseudo := outcome.split.pseudo).any():
            guesses = outcome.distances[pseudo].argmin(dim=1, keepdim=True)
            accuracy = probabilities[pseudo].gather(1, guesses).mean()
            classifier.temperature = _temperature_for(accuracy, outcome.distances[pseudo])
        probabilities = doubted(probabilities, fit)
        return replace(outcome, classifier=classifier, probabilities=probabilities, familiarity=fit)

    def _of_points(self, labels: Tensor) -> Tensor:
        unlabeled = torch.full((len(self.guesser.points),), UNLABELED)
        return unlabeled.scatter_reduce(0, self.point_of, labels, "amax")


def _temperature_for(confidence: Tensor, distances: Tensor) -> float:
    """Return the temperature at which the nearest class has that mean probability."""
    distances, low, high = distances[:: 1 + len(distances) // 10_000], 0.01, 10.0
    for _ in range(20):
        middle = (low * high) ** 0.5
        too_sure = torch.softmax(-distances / middle, dim=1).amax(dim=1).mean() > confidence
        low, high = (middle, high) if too_sure else (low, middle)
    return high
