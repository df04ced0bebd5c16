"""What the loop returns."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ssl_siamese.data.split import Split
from ssl_siamese.labeling.memory import UNFAMILIAR
from ssl_siamese.models import Classifier
from ssl_siamese.training.cross_validation import HeldOut
from ssl_siamese.training.embeddings import Embeddings


@dataclass(frozen=True)
class Outcome:
    """A finished run.

    Attributes:
        split: What the last fit trained on.
        embeddings: ``[n, dimensions]``, of the training images.
        distances: ``[n, classes]``, from each training image to each class.
        confusion: ``[true class, predicted class]`` on the test set, if there is one.
        seconds: Of training, over all attempts, without the folds.
        held_out: What cross-validation found, if the recipe has folds.
        probabilities: ``[n, classes]``, of the training images.
        familiarity: ``[n]``, from 0 to 1, if the recipe can tell images of no known class.
    """

    classifier: Classifier
    split: Split
    embeddings: Tensor
    distances: Tensor
    probabilities: Tensor
    stop_reason: str
    history: list[dict[str, Any]] = field(default_factory=list)
    confusion: Tensor | None = None
    seconds: float = 0
    held_out: HeldOut | None = None
    familiarity: Tensor | None = None

    @classmethod
    def of(
        cls,
        classifier: Classifier,
        references: Tensor,
        split: Split,
        embeddings: Embeddings,
        stop_reason: str,
    ) -> "Outcome":
        """``references`` are the rows that the classifier was made from."""
        everything = embeddings.of(torch.arange(len(split.labels)))
        itself = None
        if len(classifier.references) > len(classifier.classes):  # None may vouch for itself.
            itself = torch.full_like(split.labels, -1)
            itself[references] = torch.arange(len(references))
            itself = itself.to(everything.device)
        distances = classifier.distances(everything, itself).cpu()
        return cls(
            classifier,
            split,
            everything,
            distances,
            classifier.probabilities(distances),
            stop_reason,
        )

    def transduction(self) -> tuple[Tensor, Tensor]:
        """Return every training image's label, and the confidence in it."""
        # Where the probabilities are the labeler's, the head may disagree with them.
        scores = -self.distances if self.familiarity is None else self.probabilities
        labels = torch.where(self.split.labeled, self.split.labels, scores.argmax(dim=1))
        confidence = self.probabilities.gather(1, labels[:, None])
        return labels, torch.where(self.split.given, 1, confidence[:, 0])

    @property
    def strangers(self) -> Tensor:
        """``[n]``, true for the images that fit no class."""
        if self.familiarity is None:
            return torch.zeros_like(self.split.given)
        return self.familiarity < UNFAMILIAR

    def estimate(self) -> dict[str, Any] | None:
        """Return the folds' estimate of the error, among the images that fit a class."""
        pool = self.transduction()[0][~self.split.given & ~self.strangers]
        shares = torch.bincount(pool, minlength=len(self.classifier.classes))
        return self.held_out.estimate(shares) if self.held_out else None
