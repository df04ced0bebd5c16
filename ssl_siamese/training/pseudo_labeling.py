"""The paper's loop, as the Callback that runs between fits: embed, guess, choose."""

from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from ssl_siamese.errors import InputError, require_choice
from ssl_siamese.labeling import (
    UNLABELED,
    Guess,
    Labeler,
    NearestNeighbor,
    Selector,
    Spread,
    TopPercent,
)
from ssl_siamese.labeling.editing import outvoted
from ssl_siamese.labeling.guesser import Guesser
from ssl_siamese.labeling.priors import class_proportions, favor_dominant, owed_to_pool
from ssl_siamese.labeling.shares import ShareLimits
from ssl_siamese.models import Classifier
from ssl_siamese.training.embeddings import Embeddings
from ssl_siamese.training.frozen import Frozen
from ssl_siamese.training.module import TripletModule
from ssl_siamese.training.outcome import Outcome
from ssl_siamese.training.points import Points
from ssl_siamese.training.settings import CLASSIFIERS, PseudoLabels

# Beside a memory. The head has learned the guesses, wrong ones too, and would be too sure.
HEAD_TEMPERATURE = 0.2
COUNTED_IMAGES = 10_000
STOPPED_FROM_OUTSIDE = "a callback or the Trainer ended it"


class PseudoLabelCallback(Callback):
    """Gives the data module a new split after each fit. The Trainer's last epoch is the last fit.

    Args:
        labeler: Guesses the pool's labels. The default is 1-NN.
        selector: Chooses the guesses to trust. The default is the surest 10% of each class.
        classify_by: The ``nearest`` labeled image, the nearest that wins its neighbours' ``vote``,
            or the nearest class ``mean``.
        **settings: The keys of ``pseudo_labels``, such as ``relabel``.

    Attributes:
        classifier: After ``fit``, the model, as ``load_model`` returns one.
        labels: After ``fit``, a class name for every image.
        confidence: After ``fit``, the probability of each of those.
    """

    def __init__(
        self,
        labeler: Labeler | None = None,
        selector: Selector | None = None,
        classify_by: str = "vote",
        **settings: Any,
    ) -> None:
        require_choice("classify_by", classify_by, *CLASSIFIERS)
        self.labeler = NearestNeighbor() if labeler is None else labeler
        self.selector = TopPercent() if selector is None else selector
        self.classify_by = classify_by
        self.settings = PseudoLabels(**settings)
        if self.settings.max_pool:
            raise InputError("max_pool is not PseudoLabelCallback's: pass fewer images")
        self.frozen: Frozen | None = None  # The guesses, where no fit can change them.
        self.limits: ShareLimits | None = None

    def state_dict(self) -> dict[str, Any]:
        return self.limits._asdict() if self.limits else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.limits = ShareLimits(**{key: value.cpu() for key, value in state_dict.items()})

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if not isinstance(pl_module, TripletModule) or (trainer.max_epochs or 0) < 1:
            raise InputError("PseudoLabelCallback needs a TripletModule, and max_epochs of fits")
        self.module, self.data = pl_module, pl_module.data
        self.meta_iterations = (trainer.max_epochs or 0) - 1
        self.stop_reason: str | None = None
        self.points = Points(self.data, self.settings, self.labeler)
        given = self.data.split.labels[self.data.split.given]
        self.proportions = class_proportions(self.settings.class_prior, self.data.classes, given)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.split, self.unreached = self.data.split, 0
        self.embeddings = Embeddings(self.module.embedder, self.data.inputs, self.data.team)
        self.references = self._sample_references()
        self.embeddings.require_healthy(self.references)
        self.stop_reason = self._meta_iteration(trainer.current_epoch, trainer.should_stop)
        if self.stop_reason and trainer.current_epoch < self.meta_iterations:
            trainer.should_stop = True
        self.module.log_metrics(
            {
                "train/meta_iteration": trainer.current_epoch,
                "pseudo_labels/n_labeled": int(self.split.labeled.sum()),
                "pseudo_labels/unreached": self.unreached,
            }
        )

    def _meta_iteration(self, done: int, stopped: bool) -> str | None:
        """Algorithm 1, between two fits. Return the reason if there is no further fit."""
        split, relabel = self.split, self.settings.relabel
        pool = _rows(~split.given if relabel else ~split.labeled)
        if done >= self.meta_iterations:
            return "all meta-iterations are done"
        if not len(pool):
            return "the pool is empty"
        if stopped:
            return STOPPED_FROM_OUTSIDE

        # All embed the images. The leader alone guesses and chooses, so that all hold one split.
        if self.settings.hold_shares and self.proportions is None and not (done and self.limits):
            self.limits = self._share_limits(pool)
        from_given = relabel or self.settings.references == "given"
        known = _rows(split.given) if from_given else self.references
        points = None if self.frozen else self.points.of(torch.cat([pool, known]), self.embeddings)
        rows, labels, self.unreached = self.data.team.from_leader(
            lambda: self._choose(pool, self._guess(pool, known, points), done)
        )
        if not len(rows):
            return "the selector trusts no guess"
        self.data.split = split.with_pseudo_labels(rows, labels, done + 1, replace=relabel)
        return None

    def _choose(self, pool: Tensor, guess: Guess, done: int) -> tuple[Tensor, Tensor, int]:
        """Return the surest guesses' rows and labels, and how many no label has reached."""
        progress = done / (self.meta_iterations - 1) if self.meta_iterations > 1 else 1
        unreached = int((guess.confidence == 0).sum())
        if self.limits and self.settings.hold_shares:
            kept = self.split.pseudo.index_fill(0, pool, False)
            guess = self.limits.hold(guess, self._count_by_class(kept))
        if self.settings.confidence == "margin":
            guess = guess.by_margin()
        chosen = self.selector(guess, progress)
        chosen = chosen[guess.labels[chosen] != UNLABELED]
        return pool[chosen.cpu()], guess.labels[chosen].cpu(), unreached

    def _share_limits(self, pool: Tensor) -> ShareLimits:
        model, rows = self.current_classifier(), self._sample(pool, COUNTED_IMAGES)
        probabilities = model.probabilities(model.distances(self.embeddings.of(rows)).cpu())
        return ShareLimits.around(probabilities, self._count_by_class(self.split.given))

    def _count_by_class(self, images: Tensor) -> Tensor:
        return torch.bincount(self.split.labels[images], minlength=len(self.data.classes))

    def _guess(self, pool: Tensor, known: Tensor, points: Tensor | None) -> Guess:
        """Guess a label for each image of the pool, from the known ones, as this fit sees them."""
        if points is None:
            assert self.frozen
            return self.frozen.guess.take(pool)
        split = self.split
        labels = torch.cat([torch.full_like(pool, UNLABELED), split.labels[known]])
        owed = None
        if self.proportions is not None:
            owed = owed_to_pool(self.proportions, split.labels.index_fill(0, pool, UNLABELED))
        guess = Guesser(self.labeler, points)(labels, owed).take(torch.arange(len(pool)))
        return favor_dominant(guess) if owed is None and type(self.labeler) is Spread else guess

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        pl_module.to(trainer.strategy.root_device)  # Lightning leaves it on the CPU.
        if not hasattr(self, "embeddings"):  # It began from the checkpoint of a finished run.
            self.split = self.data.split
            self.references = self._sample_references()
        # A callback may have put other weights in, such as their average.
        if not hasattr(self, "embeddings") or self.embeddings.stale:
            self.embeddings = Embeddings(self.module.embedder, self.data.inputs, self.data.team)
        self.stop_reason = self.stop_reason or STOPPED_FROM_OUTSIDE
        self.classifier = self.current_classifier()
        self.outcome = Outcome.of(
            self.classifier, self._model_rows(), self.split, self.embeddings, self.stop_reason
        )
        labels, self.confidence = self.outcome.transduction()
        self.labels = [self.data.classes[label] for label in labels.tolist()]

    def current_classifier(self) -> Classifier:
        """Return the model of the fit that has just ended."""
        rows = self._model_rows()
        classes, references = self.data.classes, self.embeddings.of(rows)
        labels = self.split.labels[rows].to(references.device)
        if self.classify_by == "mean":
            means = [references[labels == label].mean(dim=0) for label in range(len(classes))]
            references, labels = torch.stack(means), torch.arange(len(classes)).to(labels)
        shape, embedder = list(self.data.inputs.shape[1:]), self.module.embedder
        if embedder.ends_in_logits:
            return Classifier.of_logits(classes, shape, embedder)
        classifier = Classifier(classes, shape, embedder, references, labels)
        if self.frozen and self.stop_reason:
            classifier.memory, classifier.temperature = self.frozen.memory, HEAD_TEMPERATURE
        return classifier

    def _model_rows(self) -> Tensor:
        """Return the images that the model classifies by. Only the last can afford them all."""
        if self.classify_by != "vote":
            return _rows(self.split.labeled) if self.stop_reason else self.references
        rows, points = self.references, self.embeddings.of(self.references)
        labels, pseudo = self.split.labels[rows], _rows(self.split.pseudo[rows])
        losers = outvoted(points, labels.to(points.device), pseudo.to(points.device)).cpu()
        return rows[torch.ones_like(rows, dtype=torch.bool).index_fill(0, pseudo[losers], False)]

    def _sample_references(self) -> Tensor:
        """Return every given row, and at most ``max_references`` pseudo-labeled rows."""
        sample = self._sample(_rows(self.split.pseudo), self.settings.max_references)
        return torch.cat([_rows(self.split.given), sample]).sort().values

    def _sample(self, rows: Tensor, most: int | None) -> Tensor:
        return rows[np.random.default_rng([self.data.fit.seed, 1]).permutation(len(rows))[:most]]


def _rows(mask: Tensor) -> Tensor:
    return mask.nonzero()[:, 0]
