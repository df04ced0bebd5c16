"""The LightningDataModule: the images, the current split, and the batches cut from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from torch import Tensor

from ssl_siamese.data import Augmentation
from ssl_siamese.data.batches import plan_batches
from ssl_siamese.data.corpus import Samples
from ssl_siamese.data.split import Split
from ssl_siamese.labeling.patches import patch_features
from ssl_siamese.labeling.whitening import half_whiten
from ssl_siamese.training.recipe import Recipe
from ssl_siamese.training.state import Fit


@dataclass(frozen=True)
class Batches:
    """Cuts each batch whole from the tensor of all images, on its device."""

    inputs: Tensor
    labels: Tensor
    plan: Tensor
    augmentation: Augmentation | None

    def __len__(self) -> int:
        return len(self.plan)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        for step in range(len(self.plan)):
            rows = self.plan[step]
            inputs = self.inputs[rows]
            yield self.augmentation(inputs) if self.augmentation else inputs, self.labels[rows]


class SplitDataModule(LightningDataModule):
    """Rebuilds the labeled set from ``split`` for each fit. It never sees the pool's labels."""

    fit: Fit

    def __init__(self, train: Samples, recipe: Recipe, device: torch.device) -> None:
        super().__init__()
        self.inputs = train.inputs.to(device)
        self.split = Split.from_given(train.labels)
        self.training = recipe.training
        self.components = recipe.pseudo_labels.components
        self.augmentation = (
            recipe.augmentation if recipe.augmentation.changes(self.inputs) else None
        )

    @cached_property
    def patches(self) -> Tensor:
        """Each image as a point that no fit changes, for the labeler."""
        return half_whiten(patch_features(self.inputs), self.components)

    def train_dataloader(self) -> Batches:
        plan = plan_batches(
            self.split.labels.numpy(),
            self.split.given.numpy(),
            self.fit.steps,
            self.training.batch_size,
            self.training.given_share,
            np.random.default_rng(self.fit.seed),
        )
        device = self.inputs.device
        remaining = torch.from_numpy(plan[self.fit.first_step :]).to(device)
        return Batches(self.inputs, self.split.labels.to(device), remaining, self.augmentation)

    def transfer_batch_to_device(
        self, batch: tuple[Tensor, Tensor], device: torch.device, dataloader_idx: int
    ) -> tuple[Tensor, Tensor]:
        return batch
