"""Choose the images whose labels would help most."""

import torch
from torch import Tensor

# Each candidate is compared with every other, so a larger pool is sampled evenly.
MOST_CANDIDATES = 4000
# A sure guess far from every label can still be wrong, with its whole cluster.
LEAST_DOUBT = 0.1


def suggest(points: Tensor, pool: Tensor, given: Tensor, confidence: Tensor, count: int) -> Tensor:
    """Return rows that each stand for many doubtful images which no label is near, best first.

    Args:
        points: ``[n, dimensions]``, at unit length.
        pool: The rows to choose from.
        given: The labeled rows.
        confidence: ``[n]``, from 0 to 1.
        count: How many, at most.
    """
    pool = pool[:: 1 + (len(pool) - 1) // MOST_CANDIDATES] if len(pool) else pool
    candidates, doubt = points[pool], LEAST_DOUBT + 1 - confidence[pool]
    similarity = candidates @ candidates.T
    covered = torch.full_like(doubt, -1)
    for part in points[given].split(1024) if len(given) else ():
        covered = covered.maximum((candidates @ part.T).amax(dim=1))
    gain = (similarity - covered).clamp_(min=0) @ doubt
    chosen: list[int] = []
    for _ in range(min(count, len(pool))):
        gain[chosen] = -torch.inf
        chosen.append(int(gain.argmax()))
        # Only the images that the choice comes nearer to change what the others would gain.
        nearer = (similarity[chosen[-1]] > covered).nonzero()[:, 0]
        before, covered[nearer] = covered[nearer, None], similarity[chosen[-1], nearer]
        gain -= doubt[nearer] @ (similarity[nearer].clamp(before, covered[nearer, None]) - before)
    return pool[chosen]
