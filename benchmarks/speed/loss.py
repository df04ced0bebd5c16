"""The triplet loss, forward and backward, on 16 dimensions and 10 classes."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from benchmarks.speed.clock import timed


def ours(batch: int, device: str = "cpu") -> tuple[float, float]:
    from ssl_siamese import BatchAllTripletLoss

    return _time(BatchAllTripletLoss(margin=0.3), batch, device)


def peer(batch: int, device: str = "cpu") -> tuple[float, float]:
    from pytorch_metric_learning.distances import LpDistance
    from pytorch_metric_learning.losses import TripletMarginLoss

    distance = LpDistance(normalize_embeddings=False)
    return _time(
        TripletMarginLoss(0.3, triplets_per_anchor="all", distance=distance), batch, device
    )


def _time(loss: Callable[[Tensor, Tensor], Tensor], batch: int, device: str) -> tuple[float, float]:
    torch.manual_seed(0)
    embeddings = normalize(torch.randn(batch, 16)).to(device).requires_grad_()
    labels = torch.arange(batch, device=device) % 10

    def forward_and_backward() -> float:
        value = loss(embeddings, labels)
        value.backward()
        return value.item()

    return timed(forward_and_backward)
