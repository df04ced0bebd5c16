"""The LightningModule: a network, the loss and the optimizer. It knows nothing of pseudo-labels."""

import math
from collections.abc import Callable
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ssl_siamese.models import BatchAllTripletLoss
from ssl_siamese.models.embedder import Embedder
from ssl_siamese.training.muon import Muon
from ssl_siamese.training.recipe import Training
from ssl_siamese.training.state import Fit

STATISTICS = ("loss", "active_triplets", "mean_distance")
WARM_UP_SHARE = 0.05
SOFTMAX_SCALE = 8


class Objective(nn.Module):
    """All of a step's forward pass, as one module that a CUDA graph can capture."""

    def __init__(self, embedder: Embedder, training: Training, dimensions: int, n_classes: int):
        super().__init__()
        self.embedder = embedder
        self.triplets = BatchAllTripletLoss(training.margin)
        self.softmax_weight = training.softmax_weight
        self.logits = nn.Linear(dimensions, n_classes) if training.softmax_weight else None

    def forward(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the loss, and the values of ``STATISTICS``."""
        embeddings = self.embedder(inputs)
        loss, active_share, mean_distance = self.triplets.statistics(embeddings, labels)
        if self.logits is not None:
            logits = SOFTMAX_SCALE * self.logits(embeddings)
            loss = loss + self.softmax_weight * cross_entropy(logits, labels, label_smoothing=0.1)
        return loss, torch.stack([loss.detach(), active_share, mean_distance])


class TripletModule(LightningModule):
    """Trains ``objective`` for one fit, with a new optimizer or a saved one."""

    def __init__(
        self,
        objective: Objective,
        settings: Training,
        fit: Fit,
        optimizer_state: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.objective = objective
        self.settings = settings
        self.fit = fit
        self.optimizer_state = optimizer_state
        self.replay: Callable[..., Any] | None = None

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer_class = Muon if self.settings.optimizer == "muon" else torch.optim.AdamW
        self.optimizer = optimizer_class(
            self.parameters(), weight_decay=self.settings.weight_decay, fused=True
        )
        if self.optimizer_state is not None:
            self.optimizer.load_state_dict(self.optimizer_state)
        return self.optimizer

    def training_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> dict[str, Tensor]:
        self.optimizer.param_groups[0]["lr"] = self.learning_rate(self.fit.first_step + batch_idx)
        if self.replay is None and self.settings.cuda_graph and self.device.type == "cuda":
            self.replay = self._capture(batch)
        loss, statistics = (self.replay or self.objective)(*batch)
        # A replayed graph overwrites its outputs.
        return {"loss": loss, "statistics": statistics.detach().clone()}

    def learning_rate(self, step: int) -> float:
        peak = self.settings.learning_rate
        if self.fit.number and self.settings.later_learning_rate is not None:
            peak = self.settings.later_learning_rate
        if self.settings.schedule == "constant":
            return peak
        warm_up = min(1, (step + 1) / (WARM_UP_SHARE * self.fit.steps))
        return peak * warm_up * (1 + math.cos(math.pi * step / self.fit.steps)) / 2

    def _capture(self, batch: tuple[Tensor, Tensor]) -> Callable[..., Any]:
        # Capturing replaces the forward of the module that it is given, and Lightning moves the
        # weights after each fit, so the graph goes on a wrapper that ends with the fit.
        with torch.cuda.device(self.device):
            graphed: Any = torch.cuda.make_graphed_callables(
                _Wrapper(self.objective), (batch[0].clone(), batch[1].clone())
            )
        return graphed.forward


class _Wrapper(nn.Module):
    def __init__(self, objective: Objective) -> None:
        super().__init__()
        self.objective = objective

    def forward(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        return self.objective(inputs, labels)
