"""Turn a network's hidden features into points that make a good graph."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def half_whiten(features: Tensor, components: int | None) -> Tensor:
    """Return the top principal components, each over the root of its deviation, at unit length.

    Unwhitened, a few directions decide every neighbour. Fully whitened, noise counts as much.
    With ``components`` of ``None``, only centre: pretrained features are best as they are.
    """
    centred = features - features.mean(dim=0)
    if components is None:
        return normalize(centred, dim=1)
    variances, directions = torch.linalg.eigh((centred.T @ centred).cpu().double())
    variances = variances[-components:].clamp(min=1e-6 * variances[-1] + 1e-30)
    projection = directions[:, -components:] * variances**-0.25
    return normalize(centred @ projection.float().to(features.device), dim=1)
