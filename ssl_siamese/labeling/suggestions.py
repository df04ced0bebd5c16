"""Choose the images whose labels would help most."""

import torch
from torch import Tensor

from ssl_siamese.labeling.closest import Closest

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
    doubt = LEAST_DOUBT + 1 - confidence[pool]
    covered = Closest(points[pool], points.__getitem__)(given)
    return pool[Coverage(points[pool]).choose(covered, doubt, count)]


class Coverage:
    """Greedy facility location among ``candidates``, which are compared once."""

    def __init__(self, candidates: Tensor) -> None:
        self.similarity = candidates @ candidates.T

    def choose(
        self, covered: Tensor, doubt: Tensor, count: int, free: Tensor | None = None
    ) -> list[int]:
        """Return the ``free`` candidates that raise ``covered``, the cosine to a label, most."""
        similarity, covered = self.similarity, covered.clone()
        gain = torch.cat([(rows - covered).clamp_(min=0) @ doubt for rows in similarity.split(128)])
        free = torch.ones_like(doubt).bool() if free is None else free.clone()
        chosen: list[int] = []
        for _ in range(min(count, int(free.sum()))):
            chosen.append(best := int(gain.masked_fill(~free, -torch.inf).argmax()))
            free[best] = False
            # Only the images that the choice comes nearer to change what the others would gain.
            nearer = (similarity[best] > covered).nonzero()[:, 0]
            before, covered[nearer] = covered[nearer, None], similarity[best, nearer]
            lost = similarity[nearer].clamp_(before, covered[nearer, None]).sub_(before)
            gain -= doubt[nearer] @ lost
        return chosen


def in_groups(points: Tensor, confidence: Tensor, count: int) -> list[Tensor]:
    """Return the rows in ``count`` groups, the largest first, each led by its most typical."""
    rows = torch.arange(len(points))
    if not len(rows):
        return []
    leaders = suggest(points, rows, rows[:0], confidence, count)
    likeness, nearest = (points @ points[leaders].T).max(dim=1)
    order = likeness.argsort(descending=True, stable=True)
    groups = [order[nearest[order] == group] for group in nearest.unique()]
    return sorted(groups, key=len, reverse=True)
