"""A step's forward pass, from a batch to its loss."""

import copy
import math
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
from ssl_siamese.training.settings import Training
from ssl_siamese.training.teacher import Average, SurestOfEachClass
from ssl_siamese.training.team import Team, WholeBatchNorm

# Another loss than ours has only the first.
STATISTICS = ("loss", "active_triplets", "mean_distance")
SOFTMAX_SCALE = 8


class Objective(nn.Module):
    """One module, so that a CUDA graph can capture it. Making one tries it on ``inputs``."""

    def __init__(
        self, embedder: Embedder, loss: Loss, settings: Training, inputs: Tensor, n_classes: int
    ) -> None:
        super().__init__()
        self.embedder, self.loss, self.settings = embedder, loss, settings
        self.team = Team()
        self.logits: nn.Linear | None = None
        embeddings = self._try_network(inputs)
        self._prepare(inputs, embeddings, n_classes)
        self.average = Average(self.student, settings.average) if settings.average else None
        self.to(embeddings.device)

    def _prepare(self, inputs: Tensor, embeddings: Tensor, n_classes: int) -> None:
        if self.settings.softmax_weight:
            self.logits = nn.Linear(embeddings.shape[1], n_classes)
        if self.settings.pool_ratio:
            self.surest = SurestOfEachClass(n_classes)
        self.to(embeddings.device)
        self._try_loss(embeddings.repeat(2, 1), n_classes)

    @property
    def student(self) -> nn.Module:
        return nn.Sequential(self.embedder, *filter(None, [self.logits]))

    def trained_weights(self) -> list[nn.Parameter]:
        named = self.named_parameters()
        return [weight for name, weight in named if not name.startswith("average.")]

    def forward(self, inputs: Tensor, labels: Tensor, *views: Tensor) -> tuple[Tensor, Tensor]:
        """Return the loss, and the values of ``STATISTICS``.

        Args:
            views: A weak and a strong one of some images, whose labels the step itself guesses.
        """
        loss, *more = self._loss(inputs, labels, *views)
        return loss, torch.stack([loss.detach(), *more])

    def _loss(self, inputs: Tensor, labels: Tensor, *views: Tensor) -> tuple[Tensor, ...]:
        if views:
            rows, guesses = self._guess(views[0])
            inputs, labels = torch.cat([inputs, views[1][rows]]), torch.cat([labels, guesses])
        embeddings = self._together(self.embedder, inputs)
        if type(self.loss) is BatchAllTripletLoss:
            loss, *more = self.loss.statistics(embeddings, labels)
        else:
            loss, more = self.loss(embeddings, labels), []
        if self.logits is not None:
            logits = SOFTMAX_SCALE * self.logits(embeddings)
            softmax_loss = cross_entropy(logits, labels, label_smoothing=0.1)
            loss = loss + self.settings.softmax_weight * softmax_loss
        return loss, *more

    @torch.no_grad()
    def _guess(self, images: Tensor) -> tuple[Tensor, Tensor]:
        assert self.average
        logits = SOFTMAX_SCALE * self._together(self.average.copy, images).float()
        return self.surest(logits.softmax(dim=1), math.ceil(self.settings.pool_share * len(images)))

    def _together(self, network: nn.Module, batch: Tensor) -> Tensor:
        """Each process puts its share through the network, and gets all the outputs."""
        with WholeBatchNorm() if self.team.size > 1 else nullcontext():
            return self.team.joined(network(batch[self.team.share(len(batch))]), len(batch))

    def captured(self, batch: tuple[Tensor, ...]) -> Callable[..., Any]:
        """Return a CUDA graph of the forward and backward pass."""
        # Capturing replaces the forward of the module that it is given, so it gets a stand-in.
        with torch.cuda.device(batch[0].device):
            graphed: Any = torch.cuda.make_graphed_callables(
                copy.copy(self), tuple(map(torch.clone, batch)), allow_unused_input=True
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
