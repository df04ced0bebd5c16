"""Watch the steps of a fit, and tell those who listen."""

import math
from collections.abc import Callable
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from ssl_siamese.errors import TrainingError
from ssl_siamese.training.module import STATISTICS
from ssl_siamese.training.state import Fit, RunState

# Reading a value waits for the device, so the steps' figures are read together, this seldom.
STEPS_A_READING = 25


class Observer:
    """Hears of a run's progress. It cannot change the run."""

    def run_started(self, state: RunState) -> None:
        """The run is about to train, from the start or from a saved state."""

    def steps_taken(self, fit: Fit, step: int, statistics: dict[str, float]) -> None:
        """``fit`` has taken ``step`` steps. ``statistics`` are means since the last call."""

    def fit_finished(self, entry: dict[str, Any]) -> None:
        """``entry`` has joined the history."""

    def state_saving(self) -> None:
        """The state is about to be saved: what was heard so far will not be told again."""


class StepMonitor(Callback):
    """Averages the steps' statistics, and stops a fit whose loss is no longer a number."""

    def __init__(self, fit: Fit, on_reading: Callable[[int, dict[str, float]], None]) -> None:
        self.fit = fit
        self.on_reading = on_reading
        self.pending: list[Tensor] = []
        self.latest: dict[str, float] = {}

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.pending.append(outputs["statistics"])
        step = self.fit.first_step + batch_idx + 1
        if step % STEPS_A_READING and step < self.fit.steps:
            return
        means = torch.stack(self.pending).mean(dim=0).tolist()
        self.pending.clear()
        if not all(map(math.isfinite, means)):
            raise TrainingError(
                f"the loss went NaN by step {step} of meta-iteration {self.fit.number}: "
                "lower training.learning_rate"
            )
        self.latest = dict(zip(STATISTICS, means, strict=True))
        self.on_reading(step, self.latest)
