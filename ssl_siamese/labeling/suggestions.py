"""Choose the images whose labels would help most."""

import torch
from torch import Tensor

# Each candidate is compared with every other, so a larger pool is sampled evenly.
MOST_CANDIDATES = 4000
# A sure guess far from every label can still be wrong, with its whole cluster.
LEAST_DOUBT = 0.1


def suggest(points: Tensor, given: Tensor, confidence: Tensor, count: int) -> Tensor:
    """Return rows that each stand for many doubtful images which no label is near, best first.

    Args:
        points: ``[n, dimensions]``, at unit length.
        given: ``[n]``, true for the labeled rows.
        confidence: ``[n]``, from 0 to 1.
        count: How many, at most.
    """
    pool = (~given).nonzero()[:, 0]
    pool = pool[:: 1 + (len(pool) - 1) // MOST_CANDIDATES] if len(pool) else pool
    candidates, doubt = points[pool], LEAST_DOUBT + 1 - confidence[pool]
    similarity = candidates @ candidates.T
    covered = torch.stack([(candidates @ part.T).amax(dim=1) for part in points[given].split(1024)])
    covered = covered.amax(dim=0)
    chosen: list[int] = []
    for _ in range(min(count, len(pool))):
        gain = (similarity - covered).clamp_(min=0) @ doubt
        gain[chosen] = -1
        chosen.append(int(gain.argmax()))
        covered = covered.maximum(similarity[chosen[-1]])
    return pool[chosen]
