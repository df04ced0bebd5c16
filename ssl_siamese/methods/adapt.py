"""The loop on a pretrained backbone: learn a metric on its patterns, guess by a graph, repeat."""

import copy
import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.split import rows_of
from ssl_siamese.evaluation.cross_validation import FoldAnswer, HeldOut
from ssl_siamese.labeling import UNLABELED, Guess, Spread
from ssl_siamese.labeling.guess import for_labelers
from ssl_siamese.labeling.metric import Components, Metric
from ssl_siamese.labeling.novelty import MemoryBank
from ssl_siamese.labeling.predictions import Predictions
from ssl_siamese.labeling.selectors import ask_selector
from ssl_siamese.labeling.shares import ShareLimits, favor_dominant
from ssl_siamese.methods.finished_fit import FinishedFit
from ssl_siamese.methods.method import Loop, Method
from ssl_siamese.methods.outcome import Outcome
from ssl_siamese.methods.transducer import Given, Transducer
from ssl_siamese.methods.transfer import Transfer
from ssl_siamese.models import Classifier

log = logging.getLogger(__name__)

# The frozen features' part in the answer. They guard ordinary photos, which they suit better.
FROZEN_SHARE = 0.3
# If the patterns change fewer of the first guesses than this, there is nothing to learn.
LEAST_CHANGE = 0.01
# The folds must favour the frozen features by so many deviations. They have few labels to go by.
CLEARLY = 2
UNCHECKED_TEMPERATURE = 1.6  # As with one label a class.


class Round(NamedTuple):
    """A guess for every node, and the metric of its graph. The first round has none."""

    guess: Guess
    metric: Metric | None


class AdaptedTransducer(Transducer):
    """Guesses by the patterns too. Strangers are still told by the frozen features alone."""

    # The metric has learned the guesses, so they look surer than the frozen features' do.
    usual_temperature, temperature_doubt = 1.15, 1.6

    def __init__(self, corpus: Corpus, loop: Loop, device: torch.device) -> None:
        super().__init__(corpus.frozen, loop.labeler, loop.settings.class_prior, device)
        self.loop = loop
        features = for_labelers(corpus.train.inputs[self.distinct].to(device))
        self.components = Components(features)
        self.wide = self.components(features)
        self.first = self.labeler.prepare(self.wide)
        self.latest: tuple[Tensor, list[Round]] | None = None

    def temperature(self, held_out: HeldOut | None) -> float:
        return super().temperature(held_out) if held_out else UNCHECKED_TEMPERATURE

    def rounds(self, given: Given) -> list[Round]:
        """Run the loop from these answers, unless it has just been run."""
        if not (self.latest and torch.equal(self.latest[0], given.answers)):
            self.latest = given.answers, list(self._loop(given))
        return self.latest[1]

    def _loop(self, given: Given) -> Iterator[Round]:
        answers, labels, count = given.answers, given.labels, self.loop.meta_iterations
        yield Round(answer := self.first.undoubted(answers), None)
        if not (count and len(pool := rows_of(answers == UNLABELED))):
            return
        selector, limits = copy.deepcopy(self.loop.selector), None
        counts = labels[labels != UNLABELED].bincount()
        for number in range(count):
            guess = self._of_classes(answer, given, doubts=True).take(pool)
            if self.loop.settings.hold_shares and not self.class_prior:
                assert guess.scores is not None
                limits = limits or ShareLimits.around(guess.scores, counts)
                guess = limits.hold(favor_dominant(guess), 0 * counts)
            chosen = ask_selector(selector, guess, number / (count - 1) if count > 1 else 1)
            metric = Metric.fit(self.wide, answers.index_put((pool[chosen],), guess.labels[chosen]))
            yield Round(
                answer := self.labeler.prepare(metric(self.wide)).undoubted(answers), metric
            )

    def guess_of_round(self, corpus: Corpus, number: int) -> Guess:
        answer = self.rounds(given := self._given(corpus))[: number + 1][-1].guess
        return self._of_classes(answer, given, doubts=True).take(self.node_of)

    def changed_share(self, corpus: Corpus) -> float:
        """Return the part of the pool that the patterns give another class, before any round."""
        answers = self._given(corpus).answers
        changed = self.first.undoubted(answers).labels != self.spread.undoubted(answers).labels
        return int(changed.sum()) / max(1, int((answers == UNLABELED).sum()))

    def memory(self, corpus: Corpus, predictions: Predictions) -> MemoryBank:
        memory, given = super().memory(corpus, predictions), self._given(corpus)
        if (metric := self.rounds(given)[-1].metric) is None:
            return memory
        references = metric(self.wide[self.spread.novelty.remembered(given.labels != UNLABELED)])
        return replace(memory, metric=metric.after(self.components), adapted=references.cpu())

    @property
    def _smooth(self) -> Tensor:
        return self.first.features

    def _answer(self, given: Given) -> Guess:
        adapted, frozen = self.rounds(given)[-1].guess, super()._answer(given)
        assert adapted.scores is not None and frozen.scores is not None
        logarithms = (guess.clamp(min=1e-12).log() for guess in (adapted.scores, frozen.scores))
        scores = torch.lerp(*logarithms, FROZEN_SHARE).softmax(dim=1)  # type: ignore[call-overload]
        return Guess(scores.argmax(dim=1), scores.amax(dim=1), scores)


class Adapt(Transfer):
    """The metric's rounds take no steps. Each fit teaches the head one round's surest guesses."""

    def __init__(self, corpus: Corpus, loop: Loop, device: torch.device) -> None:
        super().__init__(corpus, loop, device)
        self.settings = replace(self.settings, hold_shares=False)  # The metric's rounds hold them.
        self.frozen_because: str | None = None

    @classmethod
    def needs_patterns(cls, loop: Loop, network: object) -> bool:
        return cls.suits(loop, network) and type(loop.labeler).__call__ is Spread.__call__

    @classmethod
    def for_run(cls, corpus: Corpus, loop: Loop, device: torch.device, network: object) -> Method:
        if corpus.n_patterns:
            return super().for_run(corpus, loop, device, network)
        return Transfer.for_run(corpus, loop, device, network)

    @cached_property
    def transducer(self) -> Transducer:
        adapted = AdaptedTransducer(self.corpus, self.loop, self.device)
        if adapted.changed_share(self.corpus) < LEAST_CHANGE:
            return self._keep_frozen(adapted, "the patterns change hardly any guess")
        return adapted

    def cross_validate(
        self, folds: int, seed: int, train: Callable[[Corpus, int], FoldAnswer]
    ) -> None:
        """Each fold runs the whole loop, so no label tests a metric that it has shaped."""
        super().cross_validate(folds, seed, train)
        if not (isinstance(adapted := self.transducer, AdaptedTransducer) and self.held_out):
            return
        frozen = adapted.frozen().cross_validate(self.corpus, folds, seed)
        assert frozen is not None
        errors = [found.guesses != found.labels for found in (self.held_out, frozen)]
        lost, won = int((errors[0] > errors[1]).sum()), int((errors[0] < errors[1]).sum())
        if lost - won > CLEARLY * (lost + won) ** 0.5:
            self.transducer = self._keep_frozen(adapted, "they guess more of the given labels")
            self.held_out = frozen

    def _keep_frozen(self, adapted: AdaptedTransducer, reason: str) -> Transducer:
        log.info("The answer is the frozen features': %s.", reason)
        self.frozen_because = reason
        return adapted.frozen()

    def _embed(self, fit: FinishedFit, pool: Tensor) -> Callable[[], Guess]:
        adapted = self.transducer
        if isinstance(adapted, AdaptedTransducer) and fit.number + 1 < self.loop.meta_iterations:
            return lambda: adapted.guess_of_round(self.corpus, fit.number + 1).take(pool)
        return super()._embed(fit, pool)

    def outcome(self, fit: FinishedFit, classifier: Classifier, stop_reason: str) -> Outcome:
        outcome = super().outcome(fit, classifier, stop_reason)
        return replace(outcome, frozen_because=self.frozen_because)
