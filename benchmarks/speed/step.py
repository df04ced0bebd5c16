"""A training step of the small network, inside Lightning and outside it, over one long fit."""

import time
from contextlib import closing
from pathlib import Path

import torch

from ssl_siamese.data import Arrays
from ssl_siamese.hardware import keep_freed_memory
from ssl_siamese.labeling import NearestNeighbor, TopPercent
from ssl_siamese.models.blueprint import Blueprint
from ssl_siamese.runs.folder import RunFolder
from ssl_siamese.runs.tensorboard import TensorBoardLog
from ssl_siamese.training.loop import SelfTraining
from ssl_siamese.training.monitor import STEPS_A_READING, Observer
from ssl_siamese.training.recipe import Recipe, Training
from ssl_siamese.training.state import Fit

STEPS = 1000


class _Stopwatch(Observer):
    """Keeps the time and the mean loss of each reading."""

    def __init__(self) -> None:
        self.readings: list[tuple[float, float]] = []

    def steps_taken(self, fit: Fit, step: int, statistics: dict[str, float]) -> None:
        self.readings.append((time.perf_counter(), statistics["loss"]))

    def result(self) -> tuple[float, float]:
        """Return the seconds a step after the first reading, and that reading's loss."""
        (started, loss), (ended, _) = self.readings[0], self.readings[-1]
        return (ended - started) / (STEPS - STEPS_A_READING), loss


def lightning() -> tuple[float, float]:
    training, stopwatch = _training(), _Stopwatch()
    with closing(TensorBoardLog(RunFolder(Path()), training.corpus.classes)) as tensorboard:
        training.run([tensorboard, stopwatch])
    return stopwatch.result()


def bare() -> tuple[float, float]:
    training, stopwatch, losses = _training(), _Stopwatch(), []
    fit = training._prepare_fit(resumed=None).fit  # The same weights and batches.
    optimizer = torch.optim.Adam(training.objective.parameters(), fused=True)
    for step, batch in enumerate(training.data.train_dataloader(), 1):
        loss, _ = training.objective(*batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
        if step in (STEPS_A_READING, STEPS):
            stopwatch.steps_taken(fit, step, {"loss": torch.stack(losses).mean().item()})
    return stopwatch.result()


def _training() -> SelfTraining:
    keep_freed_memory()
    corpus = Arrays(path="60000.npz", n_test=0).load(seed=0)
    network = Blueprint("ssl_siamese.models.SmallNet")
    recipe = Recipe(network, NearestNeighbor(), TopPercent(), 0, Training(steps=STEPS))
    return SelfTraining(corpus, recipe, seed=0, device=torch.device("cpu"))
