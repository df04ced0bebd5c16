"""Self-training on features that never change.

One graph serves the loop and every fold, and the labeler's own probabilities are the result.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.evaluation.cross_validation import FoldAnswer
from ssl_siamese.labeling import Guess, Spread
from ssl_siamese.labeling.predictions import Predictions
from ssl_siamese.methods.finished_fit import FinishedFit
from ssl_siamese.methods.method import Loop, Method
from ssl_siamese.methods.outcome import Outcome
from ssl_siamese.methods.self_training import SelfTraining
from ssl_siamese.methods.transducer import Transducer
from ssl_siamese.models import Classifier, LinearHead
from ssl_siamese.models.blueprint import Blueprint

# Beside a memory bank. The head has learned the guesses, wrong ones too, and would be too sure.
HEAD_TEMPERATURE = 0.2


class Transfer(SelfTraining):
    """``Spread`` labels the pool from the inputs themselves, and a linear head learns from it."""

    @classmethod
    def suits(cls, loop: Loop, network: object) -> bool:
        """With other parts the labeler's points do change, and it is plain self-training."""
        settings = loop.settings
        return (
            isinstance(loop.labeler, Spread)
            and isinstance(network, Blueprint)
            and network.network_class() is LinearHead  # Its hidden features are its inputs.
            and (settings.features, settings.components, settings.relabel) == ("hidden", None, True)
            and loop.meta_iterations > 0
        )

    @classmethod
    def for_run(cls, corpus: Corpus, loop: Loop, device: torch.device, network: object) -> Method:
        if corpus.train.kind == "features" and cls.suits(loop, network):
            return super().for_run(corpus, loop, device, network)
        return SelfTraining.for_run(corpus, loop, device, network)

    @cached_property
    def transducer(self) -> Transducer:
        return Transducer(self.corpus, self.loop.labeler, self.settings.class_prior, self.device)

    @cached_property
    def guess(self) -> Guess:
        return self.transducer.guess(self.corpus)

    @cached_property
    def predictions(self) -> Predictions:
        return self.transducer.predict(self.corpus, self.held_out)

    def cross_validate(
        self, folds: int, seed: int, train: Callable[[Corpus, int], FoldAnswer]
    ) -> None:
        self.held_out = self.transducer.cross_validate(self.corpus, folds, seed)

    def _embed(self, fit: FinishedFit, pool: Tensor) -> Callable[[], Guess]:
        return lambda: self.guess.take(pool)

    def model(self, fit: FinishedFit, is_last: bool) -> Classifier:
        classifier = self.classifier(fit, is_last)
        if is_last:
            classifier.temperature = HEAD_TEMPERATURE
            classifier.memory = self.transducer.memory(self.corpus, self.predictions)
        return classifier

    def familiarity(self, fit: FinishedFit) -> Tensor | None:
        return self.predictions.familiarity

    def outcome(self, fit: FinishedFit, classifier: Classifier, stop_reason: str) -> Outcome:
        outcome = super().outcome(fit, classifier, stop_reason)
        classifier.temperature = HEAD_TEMPERATURE  # The folds calibrate the labeler, not the head.
        return replace(outcome, predictions=self.predictions, points=lambda: self.transducer.points)
