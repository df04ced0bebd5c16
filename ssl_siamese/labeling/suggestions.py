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
    doubt = LEAST_DOUBT + 1 - confidence[pool]
    return pool[Coverage(points[pool]).choose(points[given], doubt, count)]


class Coverage:
    """Greedy facility location among ``candidates``, which are compared once."""

    def __init__(self, candidates: Tensor) -> None:
        self.candidates, self.similarity = candidates, candidates @ candidates.T

    def choose(
        self, known: Tensor, doubt: Tensor, count: int, free: Tensor | None = None
    ) -> list[int]:
        """Return the ``free`` candidates that bring most doubt nearer than the ``known`` points."""
        similarity, covered = self.similarity, torch.full_like(doubt, -1)
        for part in known.split(1024) if len(known) else ():
            covered = covered.maximum((self.candidates @ part.T).amax(dim=1))
        gain = torch.cat([(rows - covered).clamp_(min=0) @ doubt for rows in similarity.split(128)])
        free = torch.ones_like(doubt).bool() if free is None else free.clone()
        chosen: list[int] = []
        for _ in range(min(count, int(free.sum()))):
            chosen.append(best := int(gain.masked_fill(~free, -torch.inf).argmax()))
            free[best] = False
            # Only the images that the choice comes nearer to change what the others would gain.
            nearer = (similarity[best] > covered).nonzero()[:, 0]
            before, covered[nearer] = covered[nearer, None], similarity[best, nearer]
            gain -= doubt[nearer] @ similarity[nearer].clamp_(before, covered[nearer, None]).sub_(
                before
            )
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
