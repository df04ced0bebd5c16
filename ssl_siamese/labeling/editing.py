"""Edited nearest neighbours (Wilson, 1972): find the labels that their surroundings outvote."""

import torch
from torch import Tensor

from ssl_siamese.labeling.search.exact import exact_neighbors

VOTERS = 15


def outvoted(points: Tensor, labels: Tensor, judged: Tensor) -> Tensor:
    """Tell for each ``judged`` row if another class has more of its nearest, itself included."""
    nearest = labels[exact_neighbors(points[judged], points, min(VOTERS, len(points)))[1]]
    votes = (nearest[:, :, None] == nearest[:, None, :]).sum(dim=2)
    return torch.gt(votes.amax(dim=1), (nearest == labels[judged, None]).sum(dim=1))
