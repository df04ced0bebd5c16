"""An average of the recent weights, and the labels that it gives the pool within a step."""

import copy
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

SHARES_DECAY = 0.98
# Beside its rank within its class, which runs from 0 to 1, a guess's confidence counts this much.
CONFIDENCE_WEIGHT = 0.5


class Average(nn.Module):
    """A copy of ``student`` that follows it. Early in a fit it forgets faster than ``decay``."""

    def __init__(self, student: nn.Module, decay: float) -> None:
        super().__init__()
        self.copy, self.decay = copy.deepcopy(student).requires_grad_(False), decay

    @torch.no_grad()
    def follow(self, weights: Iterable[Tensor], step: int) -> None:
        """``step`` counts from 0, at which it takes the weights as they are."""
        part = 1 - min(self.decay, step / (9 + step))
        torch._foreach_lerp_(list(self.copy.parameters()), list(weights), part)

    @torch.no_grad()
    def hand_over(self, weights: Iterable[Tensor]) -> None:
        torch._foreach_copy_(list(weights), list(self.copy.parameters()))


class SurestOfEachClass(nn.Module):
    """Chooses a fixed number of a batch's guesses, so that each class has a threshold of its own.

    The probabilities are first divided by their running mean, or an easy class would take over.
    """

    shares: Tensor

    def __init__(self, n_classes: int) -> None:
        super().__init__()
        self.register_buffer("shares", torch.full((n_classes,), 1 / n_classes))

    def forward(self, probabilities: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Return the chosen rows, and their labels."""
        self.shares.lerp_(probabilities.mean(dim=0), 1 - SHARES_DECAY)
        confidence, labels = normalize(probabilities / self.shares, p=1, dim=1).max(dim=1)
        alike = labels[:, None] == labels
        rank = (alike & (confidence[:, None] >= confidence)).sum(dim=1) / alike.sum(dim=1)
        rows = (rank + CONFIDENCE_WEIGHT * confidence).topk(count).indices
        return rows, labels[rows]
