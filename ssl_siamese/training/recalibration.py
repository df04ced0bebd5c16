"""The Callback that fits BatchNorm's statistics to images as they are, when a fit ends."""

import numpy as np
from lightning.pytorch import Callback, LightningModule, Trainer
from torch.optim.swa_utils import update_bn

from ssl_siamese.models.embedder import Embedder
from ssl_siamese.training.datamodule import SplitDataModule

BATCHES = 30


class Recalibration(Callback):
    """Training leaves the statistics of augmented images, which no guess is made on."""

    def __init__(self, embedder: Embedder, data: SplitDataModule) -> None:
        self.embedder = embedder
        self.data = data

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        inputs, rng = self.data.inputs, np.random.default_rng([self.data.fit.seed, 2])
        plan = rng.integers(len(inputs), size=(BATCHES, self.data.training.batch_size))
        update_bn((inputs[rows] for rows in plan), self.embedder)
