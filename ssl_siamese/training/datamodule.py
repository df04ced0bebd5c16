"""The LightningDataModule: the images, the current split, and the batches cut from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import Dataset

from ssl_siamese.data import Augmentation
from ssl_siamese.data.batches import plan_batches, shuffled_laps
from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.in_memory import as_corpus
from ssl_siamese.data.split import Split
from ssl_siamese.errors import InputError, require_integer
from ssl_siamese.hardware import has_room
from ssl_siamese.training.settings import Training
from ssl_siamese.training.team import Team
from ssl_siamese.training.views import Views

# Moving their rows to the device waits for it, and all of a long fit's would fill it.
STEPS_AT_ONCE = 1000


@dataclass(frozen=True)
class Fit:
    """One epoch of the Trainer. Number 0 is the supervised-only fit.

    Attributes:
        first_step: The steps that an earlier attempt has taken.
    """

    number: int
    steps: int
    seed: int
    first_step: int = 0


@dataclass(frozen=True)
class Batches:
    """Cuts each batch whole from the tensor of all images, and augments it on the labels' device.

    Attributes:
        plan: ``[steps, rows]``. The first ``n_labeled`` of a batch are labeled.
        views: Makes a weak and a strong view of the others, if there are any.
    """

    inputs: Tensor
    labels: Tensor
    plan: Tensor
    n_labeled: int
    augmentation: Callable[[Tensor], Tensor] | None
    views: Views

    def __len__(self) -> int:
        return len(self.plan)

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        device, count = self.labels.device, self.n_labeled
        for top in range(0, len(self.plan), STEPS_AT_ONCE):
            plan = self.plan[top : top + STEPS_AT_ONCE]
            for rows, there in zip(plan.to(self.inputs.device), plan.to(device), strict=True):
                inputs = self.inputs[rows].to(device)
                labeled = self.augmentation(inputs[:count]) if self.augmentation else inputs[:count]
                views = self.views(inputs[count:]) if len(rows) > count else ()
                yield labeled, self.labels[there[:count]], *views


class SplitDataModule(LightningDataModule):
    """Rebuilds the batches from ``split`` for each fit. It never sees the pool's true labels.

    Args:
        inputs: Images or feature vectors, as an array or a torch ``Dataset``.
        labels: With -1 for the pool. A ``Dataset`` of pairs needs none.
        steps: In each fit, or a function of the fit's number, its labeled images and all images.
        batch_size: Rounded down to a multiple of the classes in a batch.
        given_share: The part of each batch that is kept for given labels.
        augmentation: Changes each batch.
        seed: Fixes the batches. Each fit seeds torch from it.
    """

    def __init__(
        self,
        inputs: ArrayLike | Dataset | Corpus,
        labels: ArrayLike | None = None,
        *,
        steps: int | Callable[[int, int, int], int] | None = Training.steps,
        batch_size: int = Training.batch_size,
        given_share: float | None = Training.given_share,
        augmentation: Augmentation | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        require_integer("seed", seed, at_least=0)
        Training(1 if callable(steps) else steps, batch_size=batch_size, given_share=given_share)
        corpus = inputs if isinstance(inputs, Corpus) else as_corpus(inputs, labels)[0]
        self.classes, self.kind = corpus.classes, corpus.train.kind
        self.inputs = corpus.train.inputs
        if self.kind == "pictures":
            raise InputError("SplitDataModule takes images of one size: resize them first")
        augments = augmentation and augmentation.changes(self.inputs)
        if max(corpus.label_counts()) == 1 and not augments:
            raise InputError(
                "with one label a class and no augmentation, no triplet has a positive: "
                "label more images, or add augmentation=auto"
            )
        self.steps, self.batch_size, self.given_share = steps, batch_size, given_share
        self.augmentation, self.seed = augmentation if augments else None, seed
        self.split = Split.from_given(corpus.train.labels)
        self.fit = self.plan(0)
        self.team, self.device, self.method = Team(), self.inputs.device, Training()

    def plan(self, number: int, first_step: int = 0) -> Fit:
        """Return fit ``number``, on the current split."""
        steps: Any = self.steps
        if callable(steps):
            steps = steps(number, int(self.split.labeled.sum()), len(self.inputs))
        # Each fit has a seed of its own, so that it does not depend on the draws before it.
        seed = int(np.random.SeedSequence([self.seed, number]).generate_state(1)[0])
        return Fit(number, steps, seed, first_step)

    def setup(self, stage: str) -> None:
        assert self.trainer
        self.team, self.device = Team.of(self.trainer), self.trainer.strategy.root_device
        self.trainer.reload_dataloaders_every_n_epochs = 1  # type: ignore[attr-defined]
        if has_room(self.device, self.inputs.nbytes):
            self.inputs = self.inputs.to(self.device)

    def train_dataloader(self) -> Batches:
        if self.trainer and self.trainer.current_epoch != self.fit.number:
            self.fit = self.plan(self.trainer.current_epoch)
        method, fit, labels = self.method, self.fit, self.split.labels
        rng = np.random.default_rng(fit.seed)
        # FixMatch draws its labeled images with no regard to their classes.
        classes = (labels.clamp(max=0) if method.is_fixmatch else labels).numpy()
        given = self.split.given.numpy()
        plan = plan_batches(classes, given, fit.steps, self.batch_size, self.given_share, rng)
        if (count := plan.shape[1]) < self.team.size:
            raise InputError(f"a batch of {count} leaves a process with no image")
        # Our own first fit is the supervised-only baseline.
        if method.pool_ratio and (fit.number or method.is_fixmatch):
            more = max(self.team.size, 2, round(method.pool_ratio * count))
            plan = np.hstack([plan, shuffled_laps(np.arange(len(labels)), fit.steps, more, rng)])
        views = Views(self.augmentation or Augmentation(), method)
        augmentation = views.weak if method.is_fixmatch else self.augmentation
        remaining = torch.from_numpy(plan[fit.first_step :])
        labels = labels.to(self.device)
        return Batches(self.inputs, labels, remaining, count, augmentation, views)

    def draw_for(self, method: Training) -> None:
        """Add to the batches what the module's ``method`` and ``pool_ratio`` ask for."""
        if self.kind == "features" and (method.pool_ratio or method.is_fixmatch):
            raise InputError("FixMatch and training.pool_ratio need images, not feature vectors")
        self.method = method

    def transfer_batch_to_device(
        self, batch: tuple[Tensor, Tensor], device: torch.device, dataloader_idx: int
    ) -> tuple[Tensor, Tensor]:
        return batch

    def state_dict(self) -> dict[str, Any]:
        return dict(vars(self.split))

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.split = Split(**state_dict)
