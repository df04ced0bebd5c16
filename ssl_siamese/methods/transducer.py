"""From fixed features and the given labels to all that is known of the pool.

``train``, its report, the page and ``suggest`` all ask this one object, so they agree.
"""

import logging
from collections.abc import Callable, Mapping
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.errors import InputError
from ssl_siamese.evaluation.cross_validation import FoldAnswer, HeldOut, cross_validate
from ssl_siamese.labeling import UNLABELED, Guess, Labeler, Spread
from ssl_siamese.labeling.guess import ask_labeler, for_labelers
from ssl_siamese.labeling.novelty import MemoryBank
from ssl_siamese.labeling.predictions import Predictions
from ssl_siamese.labeling.priors import class_proportions, match_proportions, owed_to_pool
from ssl_siamese.labeling.ridge import ridge_scores
from ssl_siamese.labeling.search.graph_neighbors import LARGEST_EXACT_POOL

log = logging.getLogger(__name__)

# Divides the logarithms of the labeler's shares, and the folds move it by about that factor.
SHARES_TEMPERATURE, TEMPERATURE_DOUBT = 0.9, 1.25


class Transducer:
    """Builds its graph once, for any labels. Exact copies are one node of it."""

    def __init__(
        self,
        corpus: Corpus,
        labeler: Labeler,
        class_prior: str | Mapping[str, float] | None,
        device: torch.device,
    ) -> None:
        if not isinstance(labeler, Spread) or corpus.train.kind != "features":
            raise InputError("the method transfer needs feature vectors, and the labeler Spread")
        self.classes, self.labeler, self.class_prior = corpus.classes, labeler, class_prior
        rows, disputed = torch.arange(len(corpus.train)), corpus.under_two_labels()
        first = corpus.copies.exact if corpus.copies else rows
        first = first.index_copy(0, disputed, disputed)
        self.distinct, self.node_of = first.unique(return_inverse=True)
        if len(self.distinct) > LARGEST_EXACT_POOL:
            log.info("Building the graph.")
        inputs = corpus.train.inputs
        inputs = inputs if len(self.distinct) == len(rows) else inputs[self.distinct]
        self.inputs = for_labelers(inputs.to(device))
        self.spread = labeler.prepare(self.inputs)
        self.familiarity = self.spread.novelty.follower()

    def guess(self, labels: Tensor) -> Guess:
        """Return the labeler's answer, in which a stranger has confidence 0."""
        return self._guess(self._of_nodes(labels), doubts=True).take(self.node_of)

    def predict(self, labels: Tensor, temperature: float = SHARES_TEMPERATURE) -> Predictions:
        familiarity = self.familiarity(self._of_nodes(labels) != UNLABELED)
        return Predictions(self._distances(labels), temperature, familiarity.cpu()[self.node_of])

    def cross_validate(
        self, corpus: Corpus, folds: int, seed: int, between: Callable[[], None] = lambda: None
    ) -> HeldOut | None:
        """Supervised-only is here the labeler's own classifier, on features that are not spread."""

        def fold(hidden: Corpus, number: int) -> FoldAnswer:
            between()
            distances = self._distances(labels := hidden.train.labels)
            supervised = ridge_scores(self.spread.points, self._of_nodes(labels)).argmax(dim=1)
            return FoldAnswer(distances.argmin(dim=1), distances, supervised.cpu()[self.node_of])

        return cross_validate(corpus, folds, seed, fold, SHARES_TEMPERATURE)

    def memory(self, labels: Tensor, predictions: Predictions) -> MemoryBank:
        """Return what a model takes along, to judge new images."""
        shares = predictions.shares[self.distinct].to(self.inputs.device)
        return self.spread.novelty.memory(self._of_nodes(labels) != UNLABELED, shares)

    def points(self, rows: Tensor) -> Tensor:
        """Return the spread features at unit length, by which suggestions compare images."""
        return normalize(self._smooth[self.node_of[rows]] - self._centre, dim=1).cpu()

    def frozen(self) -> "Transducer":
        """Return one that shares the graph, and guesses by the backbone's own features alone."""
        plain = Transducer.__new__(Transducer)
        vars(plain).update(item for item in vars(self).items() if item[0] != "_centre")
        return plain

    @property
    def _smooth(self) -> Tensor:
        return self.spread.features

    @cached_property
    def _centre(self) -> Tensor:
        return self._smooth.mean(dim=0)

    def _distances(self, labels: Tensor) -> Tensor:
        # Telling the strangers is slow, and changes the scores only through a prior.
        guess = self._guess(self._of_nodes(labels), doubts=bool(self.class_prior))
        scores = one_hot(guess.labels).float() if guess.scores is None else guess.scores
        return -scores.clamp(min=1e-12).log().cpu()[self.node_of]

    def _guess(self, labels: Tensor, doubts: bool) -> Guess:
        if type(self.labeler).__call__ is not Spread.__call__:
            return self._with_prior(ask_labeler(self.labeler, self.inputs, labels), labels)
        guess = self._undoubted(labels)
        return self._with_prior(self.spread.doubted(guess, labels) if doubts else guess, labels)

    def _undoubted(self, labels: Tensor) -> Guess:
        return self.spread.undoubted(labels)

    def _with_prior(self, guess: Guess, labels: Tensor) -> Guess:
        if (prior := class_proportions(self.class_prior, self.classes, labels.cpu())) is None:
            return guess
        return match_proportions(guess, owed_to_pool(prior, labels.cpu()), labels == UNLABELED)

    def _of_nodes(self, labels: Tensor) -> Tensor:
        unlabeled = torch.full((len(self.distinct),), UNLABELED)
        return unlabeled.scatter_reduce(0, self.node_of, labels, "amax").to(self.inputs.device)


def temperature_of(held_out: HeldOut | None) -> float:
    return held_out.temperature(TEMPERATURE_DOUBT) if held_out else SHARES_TEMPERATURE
