"""What the labeler sees of each image."""

from functools import cached_property

import torch
from torch import Tensor

from ssl_siamese.errors import InputError
from ssl_siamese.labeling import Labeler, Spread
from ssl_siamese.labeling.patches import patch_points
from ssl_siamese.labeling.whitening import half_whiten
from ssl_siamese.training.datamodule import SplitDataModule
from ssl_siamese.training.embeddings import Embeddings
from ssl_siamese.training.settings import PseudoLabels


class Points:
    """An image's embedding or hidden features, with its patch features beside them if asked for."""

    def __init__(self, data: SplitDataModule, settings: PseudoLabels, labeler: Labeler) -> None:
        if settings.patch_weight and data.kind == "features":
            raise InputError("pseudo_labels.patch_weight needs images, not feature vectors")
        self.data, self.settings = data, settings
        # Centring on the pool would put a class that fills it at the origin.
        self.as_they_are = isinstance(labeler, Spread) and settings.components is None

    def of(self, rows: Tensor, embeddings: Embeddings) -> Tensor:
        if self.settings.features == "hidden":
            hidden = embeddings.hidden(rows)
            points = hidden if self.as_they_are else half_whiten(hidden, self.settings.components)
        else:
            points = embeddings.of(rows)
        if self.settings.patch_weight:
            points = torch.cat([points, self.settings.patch_weight * self.patches[rows]], dim=1)
        return points

    @cached_property
    def patches(self) -> Tensor:
        settings = self.settings
        return patch_points(
            self.data.inputs, settings.patterns, settings.patch_power, settings.components
        ).to(self.data.device)
