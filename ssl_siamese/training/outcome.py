"""What the loop returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ssl_siamese.data.split import Split
from ssl_siamese.models import Classifier


@dataclass(frozen=True)
class Outcome:
    """A finished run.

    Attributes:
        split: What the last fit trained on.
        embeddings: ``[n, dimensions]``, of the training images.
        confusion: ``[true class, predicted class]`` on the test set, if there is one.
    """

    classifier: Classifier
    split: Split
    embeddings: Tensor
    history: list[dict[str, Any]]
    confusion: Tensor | None
    stop_reason: str

    @cached_property
    def distances(self) -> Tensor:
        """``[n, classes]``: from each training image to each class's nearest other reference."""
        labeled = self.split.labeled
        itself = torch.where(labeled, labeled.cumsum(0) - 1, -1).to(self.embeddings.device)
        return self.classifier.distances(self.embeddings, itself).cpu()

    def transduction(self) -> tuple[Tensor, Tensor]:
        """Return every training image's label, and the model's confidence in it."""
        labels = torch.where(self.split.labeled, self.split.labels, self.distances.argmin(dim=1))
        confidence = self.classifier.probabilities(self.distances).gather(1, labels[:, None])
        return labels, torch.where(self.split.given, 1, confidence[:, 0])
