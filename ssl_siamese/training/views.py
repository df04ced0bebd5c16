"""How a batch's images are shown to a step that guesses labels itself."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ssl_siamese.data import Augmentation
from ssl_siamese.data.rand_augment import rand_augment, shift_and_flip
from ssl_siamese.training.settings import Training


@dataclass(frozen=True)
class Views:
    """Of the run's augmentation, both views take only the shift and the flip."""

    limits: Augmentation
    method: Training

    def weak(self, images: Tensor, moves: bool = True) -> Tensor:
        return shift_and_flip(images, self.limits.shift * moves, self.limits.flip, self.limits.fill)

    def __call__(self, images: Tensor) -> tuple[Tensor, ...]:
        """Return the view to guess on, and the view to train on."""
        strong = rand_augment(self.weak(images), self.method.pool_operations)
        views = self.weak(images, moves=self.method.is_fixmatch), strong
        return tuple(view.contiguous(memory_format=torch.channels_last) for view in views)
