"""A method says what a fit trains on, what happens between fits, and what model comes out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import torch
from torch import Tensor

from ssl_siamese.data.batches import Sampler
from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.split import Split
from ssl_siamese.errors import InputError, require_choice
from ssl_siamese.evaluation.cross_validation import FoldAnswer, HeldOut, cross_validate
from ssl_siamese.labeling import Labeler, NearestNeighbor, Selector, Spread, TopPercent
from ssl_siamese.labeling.predictions import Predictions
from ssl_siamese.labeling.whitening import half_whiten
from ssl_siamese.methods.finished_fit import FinishedFit
from ssl_siamese.methods.objective import Objective
from ssl_siamese.methods.outcome import Outcome
from ssl_siamese.methods.transducer import Transducer
from ssl_siamese.models import Classifier
from ssl_siamese.settings import CLASSIFIERS, PseudoLabels, Training


@dataclass(frozen=True)
class Loop:
    """The parts that act between fits. There is one fit more than ``meta_iterations``."""

    labeler: Labeler = field(default_factory=NearestNeighbor)
    selector: Selector = field(default_factory=TopPercent)
    classify_by: str = "vote"
    settings: PseudoLabels = field(default_factory=PseudoLabels)
    meta_iterations: int = 0

    def __post_init__(self) -> None:
        require_choice("classify_by", self.classify_by, *CLASSIFIERS)


class Method(ABC):
    """One run of a method, on images of which it sees only the given labels.

    Attributes:
        objective: Turns a batch into a loss.
        temperature: The usual one, which the folds adjust.
        has_supervised_fit: Whether the first fit sees the given labels alone.
        unreached: How many images of the pool no label reached in the latest round.
    """

    objective: ClassVar[type[Objective]]
    temperature = Classifier.temperature
    has_supervised_fit = True

    def __init__(self, corpus: Corpus, loop: Loop, device: torch.device) -> None:
        self.corpus, self.loop, self.device = corpus, loop, device
        self.held_out: HeldOut | None = None
        self.judged: tuple[object, Transducer] | None = None
        self.unreached = 0

    @classmethod
    def for_run(cls, corpus: Corpus, loop: Loop, device: torch.device, network: object) -> "Method":
        return cls(corpus, loop, device)

    @classmethod
    def needs_patterns(cls, loop: Loop, network: object) -> bool:
        """Whether a frozen backbone's features are to be followed by the pool's patterns."""
        return False

    @classmethod
    def check(
        cls, training: Training, meta_iterations: int, loss: object, unlabeled_loss: object
    ) -> None:
        """Refuse the parts that it cannot use."""
        if unlabeled_loss is not None or training.pool_ratio:
            key = "training.pool_ratio" if unlabeled_loss is None else "unlabeled_loss"
            raise InputError(f"{key} needs recipe=fixmatch, or a recipe that extends it")

    @classmethod
    @abstractmethod
    def unread(cls, settings: Mapping[str, Any]) -> dict[str, tuple[object, list[str]]]:
        """Return, by the reason, whether it holds and the dotted keys that it leaves unread."""

    @classmethod
    def sampler(cls, sampler: Sampler, training: Training, kind: str) -> Sampler:
        """Return what draws a fit's batches, given the data module's own."""
        return sampler

    def next_split(self, fit: FinishedFit) -> Split | str:
        """Return what the next fit trains on, or the reason why there is none."""
        return "the method has one fit"

    @abstractmethod
    def classifier(self, fit: FinishedFit, is_last: bool) -> Classifier:
        """Return what tells the classes apart after a fit."""

    def model(self, fit: FinishedFit, is_last: bool) -> Classifier:
        """Return the model of a fit. On a pretrained backbone the last one tells strangers too."""
        classifier = self.classifier(fit, is_last)
        if is_last and self.corpus.is_pretrained:
            judge = self._judge(fit)
            memory = judge.memory(self.corpus, judge.predict(self.corpus))
            classifier.memory = replace(memory, head_share=1)
        return classifier

    def familiarity(self, fit: FinishedFit) -> Tensor | None:
        """Return ``[n]``, from 0 to 1, if any image can be told to fit no class."""
        if self.corpus.is_pretrained:
            return self._judge(fit).predict(self.corpus).familiarity
        rejected = self.corpus.train.with_status("none")
        groups = self.corpus.groups
        return (~torch.isin(groups, groups[rejected])).float() if rejected.any() else None

    def _judge(self, fit: FinishedFit) -> Transducer:
        """Go by the backbone's features or, if it is trained itself, by the fit's embeddings."""
        train, is_frozen = self.corpus.train, self.corpus.train.kind == "features"
        if not (self.judged and (is_frozen or self.judged[0] is fit.embeddings)):
            features = train.inputs if is_frozen else fit.embeddings.of(torch.arange(len(train)))
            corpus = replace(self.corpus, train=replace(train, inputs=features)).frozen
            self.judged = fit.embeddings, Transducer(corpus, Spread(), None, self.device)
        return self.judged[1]

    def cross_validate(
        self, folds: int, seed: int, train: Callable[[Corpus, int], FoldAnswer]
    ) -> None:
        """Estimate the error, and calibrate the confidence. ``train`` runs one fold."""
        self.held_out = cross_validate(self.corpus, folds, seed, train, self.temperature)

    def outcome(self, fit: FinishedFit, classifier: Classifier, stop_reason: str) -> Outcome:
        if self.held_out:
            classifier.temperature = self.held_out.temperature()
        embeddings = fit.embeddings.of(torch.arange(len(fit.split.labels)))
        distances = classifier.distances(embeddings, self._own_references(fit)).cpu()
        # The embedding has flattened the clusters within a class, which the features still show.
        features = self.corpus.train.inputs if self.corpus.train.kind == "features" else embeddings
        return Outcome(
            classifier,
            fit.split,
            embeddings,
            distances,
            Predictions(distances, classifier.temperature, self.familiarity(fit)),
            lambda: half_whiten(features.cpu(), components=None).__getitem__,
            stop_reason,
            self.has_supervised_fit,
            self.held_out,
        )

    def _own_references(self, fit: FinishedFit) -> Tensor | None:
        """Return each image's place among the references, or -1, lest it vouch for itself."""
        return None

    def stateful_parts(self) -> dict[str, Any]:
        """Return the objects whose ``state_dict`` a continued run needs."""
        return {}
