"""A step's forward pass, from a batch to its loss."""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ssl_siamese.errors import InputError, is_device_failure
from ssl_siamese.models import BatchAllTripletLoss
from ssl_siamese.models.embedder import Embedder
from ssl_siamese.training.recipe import Loss
from ssl_siamese.training.team import Team, WholeBatchNorm

# Another loss than ours has only the first.
STATISTICS = ("loss", "active_triplets", "mean_distance")
SOFTMAX_SCALE = 8


class Objective(nn.Module):
    """One module, so that a CUDA graph can capture it. Making one tries it on ``inputs``."""

    def __init__(
        self, embedder: Embedder, loss: Loss, softmax_weight: float, inputs: Tensor, n_classes: int
    ) -> None:
        super().__init__()
        self.embedder = embedder
        self.loss = loss
        self.team = Team()
        self.softmax_weight = softmax_weight
        embeddings = self._try_network(inputs)
        self.logits = nn.Linear(embeddings.shape[1], n_classes) if softmax_weight else None
        self.to(embeddings.device)
        self._try_loss(embeddings.repeat(2, 1), n_classes)

    def forward(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the loss, and the values of ``STATISTICS``, from our share of the inputs."""
        with WholeBatchNorm() if self.team.size > 1 else nullcontext():
            embeddings = self.team.joined(self.embedder(inputs), len(labels))
        if type(self.loss) is BatchAllTripletLoss:
            loss, *more = self.loss.statistics(embeddings, labels)
        else:
            loss, more = self.loss(embeddings, labels), []
        if self.logits is not None:
            logits = SOFTMAX_SCALE * self.logits(embeddings)
            loss = loss + self.softmax_weight * cross_entropy(logits, labels, label_smoothing=0.1)
        return loss, torch.stack([loss.detach(), *more])

    def captured(self, batch: tuple[Tensor, Tensor]) -> Callable[..., Any]:
        """Return a CUDA graph of the forward and backward pass."""
        # Capturing replaces the forward of the module that it is given, so it gets a stand-in.
        with torch.cuda.device(batch[0].device):
            graphed: Any = torch.cuda.make_graphed_callables(
                copy.copy(self), (batch[0].clone(), batch[1].clone()), allow_unused_input=True
            )
        return graphed.forward

    def _try_network(self, inputs: Tensor) -> Tensor:
        try:
            return self.embedder.embed(inputs[:2])
        except (RuntimeError, AssertionError) as error:
            if is_device_failure(error):
                raise
            cause = "feature vectors need recipe=transfer" if inputs.ndim == 2 else error
            raise InputError(
                f"the network {type(self.embedder.network).__name__} cannot take inputs of shape "
                f"{list(inputs.shape[1:])}: {cause}"
            ) from error

    def _try_loss(self, embeddings: Tensor, n_classes: int) -> None:
        labels = torch.arange(4, device=embeddings.device) % 2 * (n_classes - 1)
        try:
            # A copy, since a loss may remember what it has seen.
            shape = copy.deepcopy(self.loss)(embeddings, labels).shape
        except (RuntimeError, TypeError, ValueError, AttributeError, IndexError) as error:
            if is_device_failure(error):
                raise
            raise InputError(
                f"the loss cannot be called as loss(embeddings, labels), with embeddings of "
                f"{embeddings.shape[1]} dimensions and {n_classes} classes: {error}"
            ) from error
        if shape:
            raise InputError(f"the loss must return one number, not shape {list(shape)}")
