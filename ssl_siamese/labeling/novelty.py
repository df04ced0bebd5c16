"""What the training images say of another: whether it is of a known class, and of which."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ssl_siamese.labeling.search.cosine import Closest, nearest, sample
from ssl_siamese.labeling.whitening import on_sphere

# Below this, an image fits no class.
UNFAMILIAR = 0.5
# The part of the way, from the least alike pairs to a usual likeness, at which it is a half.
LIMIT = 0.53
SOFTNESS = 0.04
NEIGHBORS = 8
# The head's part of a prediction. Alone, it gives a large class's fringes to the rare classes.
HEAD_SHARE = 1 / 3


@dataclass(frozen=True)
class MemoryBank:
    """A sample of the training images, for the model to take along.

    Attributes:
        references: ``[r, dimensions]``, on the sphere. The last ``n_given`` are labeled images.
        probabilities: ``[r, classes]``.
        fit: ``[r]``, from 0 to 1: how like a labeled image the group around each is.
        floor, usual: Cosines: of the least alike pairs, and of a labeled image to its neighbours.
        lift: Of ``on_sphere``.
    """

    references: Tensor
    probabilities: Tensor
    fit: Tensor
    n_given: int
    floor: float
    usual: float
    lift: float

    def judge(
        self, features: Tensor, from_head: Tensor, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor]:
        """Return new images' probabilities, from the head and their neighbours, and familiarity."""
        points = on_sphere(features.cpu().to(dtype), self.lift)[0]
        references = self.references.to(dtype)
        cosines, rows = nearest(points, references, NEIGHBORS)
        # By the nearest few, or a small class would take on the answer of its surroundings.
        weights = torch.softmax(cosines / SOFTNESS, dim=1)
        vote = (self.probabilities[rows] * weights[..., None]).sum(dim=1)
        to_labels = nearest(points, references[-self.n_given :], 1)[0][:, 0]
        likeness = _likeness(cosines.mean(dim=1), to_labels)
        familiarity = (self.fit[rows] * weights).sum(dim=1)
        familiarity *= _above(likeness, self.floor, self.usual)
        vote = normalize(vote.to(from_head), p=1, dim=1)
        return doubted(vote.lerp(from_head, HEAD_SHARE), familiarity), familiarity


class NoveltyScore:
    """Tells rubbish, and classes that have no label, among ``points``. ``smooth`` is those, spread.

    An image is familiar if it lies among others, and those are like a labeled one.
    """

    def __init__(self, points: Tensor, smooth: Tensor, lift: float) -> None:
        self.points, self.smooth, self.lift = points, smooth, lift
        references = sample(points)
        few = references[:: 1 + (len(references) - 1) // 500]
        self.floor = float((few @ few.T).quantile(0.01))
        # Without the first, which may be the image itself.
        self.crowds = nearest(points, references, NEIGHBORS + 1)[0][:, 1:].mean(dim=1)

    def familiarity(self, labeled: Tensor) -> Tensor:
        """Return ``[n]``, from 0 to 1."""
        return self.follower()(labeled)

    def follower(self) -> Callable[[Tensor], Tensor]:
        """Return a ``familiarity`` that is quick while few labels change between its calls."""
        closest, closest_smooth = Closest(self.points), Closest(self.smooth)

        def familiarity(labeled: Tensor) -> Tensor:
            likeness = _likeness(self.crowds, closest(labeled.nonzero()[:, 0]))
            among_others = _above(likeness, self.floor, self._usual(labeled))
            return (self._fit(labeled, closest_smooth) * among_others).masked_fill_(labeled, 1)

        return familiarity

    def memory(self, labeled: Tensor, probabilities: Tensor) -> MemoryBank:
        every = torch.arange(len(labeled), device=labeled.device)
        given = sample(every[labeled])
        rows = torch.cat([sample(every[~labeled]), given])
        fit = self._fit(labeled, Closest(self.smooth))
        kept = (part[rows].cpu() for part in (self.points, probabilities, fit))
        return MemoryBank(*kept, len(given), self.floor, self._usual(labeled), self.lift)  # type: ignore[call-arg,arg-type]

    def _usual(self, labeled: Tensor) -> float:
        return float(self.crowds[labeled].median())

    def _fit(self, labeled: Tensor, closest: Closest) -> Tensor:
        # Not beside the pool's usual likeness, which may be that of its rubbish.
        return _above(closest(labeled.nonzero()[:, 0]), self.floor, 1).masked_fill_(labeled, 1)


def doubted(probabilities: Tensor, familiarity: Tensor) -> Tensor:
    """Even out the classes' probabilities, as far as each image is unfamiliar."""
    even = torch.full_like(probabilities, 1 / probabilities.shape[1])
    # A little is kept, so that the likeliest class stays the likeliest.
    return even.lerp(probabilities, familiarity.to(probabilities)[:, None].clamp(min=0.01))


def _likeness(crowds: Tensor, to_labels: Tensor) -> Tensor:
    """A rare class has no crowd to lie among, so one labeled image will do in its place."""
    return crowds.maximum(to_labels)


def _above(cosines: Tensor, floor: float, usual: float) -> Tensor:
    if usual <= floor + 1e-6:  # No image is nearer to another than to any.
        return torch.ones_like(cosines)
    return torch.sigmoid(((cosines - floor) / (usual - floor) - LIMIT) / SOFTNESS)
