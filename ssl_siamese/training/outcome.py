"""What the loop returns."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ssl_siamese.data.split import Split
from ssl_siamese.labeling.suggestions import suggest
from ssl_siamese.labeling.whitening import half_whiten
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
    """

    classifier: Classifier
    split: Split
    embeddings: Tensor
    distances: Tensor
    stop_reason: str
    history: list[dict[str, Any]] = field(default_factory=list)
    confusion: Tensor | None = None
    seconds: float = 0
    held_out: HeldOut | None = None

    @classmethod
    def of(
        cls, classifier: Classifier, split: Split, embeddings: Embeddings, stop_reason: str
    ) -> "Outcome":
        everything = embeddings.of(torch.arange(len(split.labels)))
        itself = None
        if len(classifier.references) > len(classifier.classes):  # None may vouch for itself.
            itself = torch.where(split.labeled, split.labeled.cumsum(0) - 1, -1)
            itself = itself.to(everything.device)
        distances = classifier.distances(everything, itself).cpu()
        return cls(classifier, split, everything, distances, stop_reason)

    def transduction(self) -> tuple[Tensor, Tensor]:
        """Return every training image's label, and the model's confidence in it."""
        labels = torch.where(self.split.labeled, self.split.labels, self.distances.argmin(dim=1))
        confidence = self.classifier.probabilities(self.distances).gather(1, labels[:, None])
        return labels, torch.where(self.split.given, 1, confidence[:, 0])

    def suggestions(self, inputs: Tensor, count: int) -> Tensor:
        """Return the rows of the training ``inputs`` to label next, best first."""
        # The embedding has flattened the clusters within a class, which the features still show.
        features = inputs if inputs.ndim == 2 else self.embeddings
        points = half_whiten(features.cpu(), components=None)
        return suggest(points, self.split.given, self.transduction()[1], count)
