"""Average a map over a grid of cells, on any device."""

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d, adaptive_avg_pool2d


def grid_means(maps: Tensor, grid: int) -> Tensor:
    """As ``adaptive_avg_pool2d``, which MPS has only for sides that the grid divides."""
    if maps.device.type != "mps":
        return adaptive_avg_pool2d(maps, grid)
    down, across = (adaptive_avg_pool1d(torch.eye(side), grid).to(maps) for side in maps.shape[2:])
    return down.T @ maps @ across
