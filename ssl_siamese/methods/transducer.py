"""From fixed features and the given labels to all that is known of the pool.

``train``, its report, the page and ``suggest`` all ask this one object, so they agree.
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.errors import InputError
from ssl_siamese.evaluation.cross_validation import FoldAnswer, HeldOut, cross_validate
from ssl_siamese.labeling import UNLABELED, Guess, Labeler, Spread
from ssl_siamese.labeling.guess import LEAST_SCORE, UNFAMILIAR, ask_labeler, for_labelers
from ssl_siamese.labeling.novelty import MemoryBank
from ssl_siamese.labeling.predictions import Predictions
from ssl_siamese.labeling.priors import class_proportions, match_proportions, owed_to_pool
from ssl_siamese.labeling.ridge import ridge_scores
from ssl_siamese.labeling.search.graph_neighbors import LARGEST_EXACT_POOL

log = logging.getLogger(__name__)


class Given(NamedTuple):
    """The user's answer for each node, in which "none of the classes" follows the classes."""

    classes: list[str]
    answers: Tensor

    @property
    def labels(self) -> Tensor:
        return self.answers.masked_fill(self.answers == len(self.classes), UNLABELED)


class Transducer:
    """Builds its graph once, for any labels. Copies are one node of it."""

    # Divides the logarithms of the labeler's shares, and the folds move it by about that factor.
    usual_temperature, temperature_doubt = 0.9, 1.25

    def __init__(
        self,
        corpus: Corpus,
        labeler: Labeler,
        class_prior: str | Mapping[str, float] | None,
        device: torch.device,
    ) -> None:
        if not isinstance(labeler, Spread) or corpus.train.kind != "features":
            raise InputError("the method transfer needs feature vectors, and the labeler Spread")
        self.labeler, self.class_prior = labeler, class_prior
        rows, disputed = torch.arange(len(corpus.train)), corpus.under_two_labels()
        first = corpus.groups.index_copy(0, disputed, disputed)
        self.distinct, self.node_of = first.unique(return_inverse=True)
        if len(self.distinct) > LARGEST_EXACT_POOL:
            log.info("Building the graph.")
        inputs = corpus.train.inputs
        inputs = inputs if len(self.distinct) == len(rows) else inputs[self.distinct]
        self.inputs = for_labelers(inputs.to(device))
        self.spread = labeler.prepare(self.inputs)
        self.familiarity = self.spread.novelty.follower()

    def guess(self, corpus: Corpus) -> Guess:
        """Return the labeler's answer to these labels, in which a stranger has confidence 0."""
        given = self._given(corpus)
        return self._of_classes(self._answer(given), given, doubts=True).take(self.node_of)

    def predict(self, corpus: Corpus, held_out: HeldOut | None = None) -> Predictions:
        answer = self._answer(given := self._given(corpus))
        familiarity = self._familiarity(answer, given).cpu()[self.node_of]
        return Predictions(self._distances(answer, given), self.temperature(held_out), familiarity)

    def temperature(self, held_out: HeldOut | None) -> float:
        return held_out.temperature(self.temperature_doubt) if held_out else self.usual_temperature

    def cross_validate(
        self, corpus: Corpus, folds: int, seed: int, between: Callable[[], None] = lambda: None
    ) -> HeldOut | None:
        """Supervised-only is here the labeler's own classifier, on features that are not spread."""
        has_none = "none" in corpus.train.statuses.values()

        def fold(hidden: Corpus, number: int) -> FoldAnswer:
            between()
            answer = self._answer(given := self._given(hidden))
            guesses = (distances := self._distances(answer, given)).argmin(dim=1)
            if has_none:  # Telling the strangers is slow, and only such answers need it.
                guesses[self._familiarity(answer, given).cpu()[self.node_of] < UNFAMILIAR] = -1
            supervised = ridge_scores(self.spread.points, given.labels).argmax(dim=1)
            return FoldAnswer(guesses, distances, supervised.cpu()[self.node_of])

        return cross_validate(corpus, folds, seed, fold, self.usual_temperature)

    def memory(self, corpus: Corpus, predictions: Predictions) -> MemoryBank:
        """Return what a model takes along, to judge new images."""
        shares, given = (
            predictions.shares[self.distinct].to(self.inputs.device),
            self._given(corpus),
        )
        belonging = _belonging(self._answer(given), given)
        return self.spread.novelty.memory(given.labels != UNLABELED, shares, belonging)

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

    def _given(self, corpus: Corpus) -> Given:
        unlabeled = torch.full((len(self.distinct),), UNLABELED)
        answers = unlabeled.scatter_reduce(0, self.node_of, corpus.train.answers, "amax")
        return Given(corpus.classes, answers.to(self.inputs.device))

    def _answer(self, given: Given) -> Guess:
        """Guess as if every image were of a class, "none" among them."""
        if type(self.labeler).__call__ is Spread.__call__:
            return self.spread.undoubted(given.answers)
        guess = ask_labeler(self.labeler, self.inputs, given.answers)
        ticks = one_hot(guess.labels, int(given.answers.max()) + 1).float()
        return replace(guess, scores=ticks) if guess.scores is None else guess

    def _familiarity(self, answer: Guess, given: Given) -> Tensor:
        return self.familiarity(given.labels != UNLABELED).minimum(_belonging(answer, given))

    def _of_classes(self, answer: Guess, given: Given, doubts: bool) -> Guess:
        assert answer.scores is not None
        guess, labels = answer, given.labels
        if answer.scores.shape[1] > len(given.classes):
            scores = normalize(answer.scores[:, : len(given.classes)] + LEAST_SCORE, p=1, dim=1)
            guess = Guess(scores.argmax(dim=1), scores.amax(dim=1), scores)
        if doubts:
            guess = guess.doubted(self._familiarity(answer, given), labels != UNLABELED)
        if (prior := class_proportions(self.class_prior, given.classes, labels.cpu())) is None:
            return guess
        return match_proportions(guess, owed_to_pool(prior, labels.cpu()), labels == UNLABELED)

    def _distances(self, answer: Guess, given: Given) -> Tensor:
        # The strangers change the scores only through a prior.
        scores = self._of_classes(answer, given, doubts=bool(self.class_prior)).scores
        assert scores is not None
        return -scores.clamp(min=1e-12).log().cpu()[self.node_of]


def _belonging(answer: Guess, given: Given) -> Tensor:
    """Return how far each node's best class is ahead of "none". Below a half, that wins."""
    assert answer.scores is not None
    best = answer.scores[:, : len(given.classes)].amax(dim=1)
    return best / (best + answer.scores[:, len(given.classes) :].sum(dim=1)).clamp(min=LEAST_SCORE)
