"""What a method returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ssl_siamese.data.split import Split
from ssl_siamese.evaluation.cross_validation import HeldOut
from ssl_siamese.labeling.predictions import Predictions
from ssl_siamese.labeling.suggestions import PointsOf
from ssl_siamese.models import Classifier


@dataclass(frozen=True)
class Outcome:
    """A finished run.

    Attributes:
        split: What the last fit trained on.
        embeddings: ``[n, dimensions]``, of the training images.
        distances: ``[n, classes]``, from each training image to each class, by the model.
        predictions: For the training images, by the model or the labeler.
        points: Returns what suggestions compare the images by.
        held_out: What cross-validation found, if the recipe has folds.
        confusion: ``[true class, predicted class]`` on the test set, if there is one.
        seconds: Of training, over all attempts, without the folds.
        frozen_because: Why a run that could have adapted has kept the frozen features' answer.
    """

    classifier: Classifier
    split: Split
    embeddings: Tensor
    distances: Tensor
    predictions: Predictions
    points: Callable[[], PointsOf]
    stop_reason: str
    has_supervised_fit: bool
    held_out: HeldOut | None
    history: list[dict[str, Any]] = field(default_factory=list)
    confusion: Tensor | None = None
    seconds: float = 0
    frozen_because: str | None = None

    def transduction(self) -> tuple[Tensor, Tensor]:
        """Return every training image's label, and the confidence in it."""
        labels = torch.where(self.split.labeled, self.split.labels, self.predictions.labels)
        confidence = self.predictions.probabilities.gather(1, labels[:, None])
        return labels, torch.where(self.split.given, 1, confidence[:, 0])

    @property
    def strangers(self) -> Tensor:
        return self.predictions.strangers & ~self.split.given

    def estimate(self) -> dict[str, Any] | None:
        """Return the folds' estimate of the error, among the images that fit a class."""
        pool = self.transduction()[0][~self.split.given & ~self.strangers]
        shares = torch.bincount(pool, minlength=len(self.classifier.classes))
        if not (self.held_out and (estimate := self.held_out.estimate(shares))):
            return None
        return estimate | self.held_out.by_class(self.classifier.classes, shares)
