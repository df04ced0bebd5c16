"""Tell images of the labeled classes from rubbish, and from classes that have no label."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ssl_siamese.labeling.whitening import on_sphere

# Below this, an image fits no class.
UNFAMILIAR = 0.5
# As parts of the way from the least alike pairs to the usual likeness: where the answer is a half.
GROUP_LIMIT, IMAGE_LIMIT = 0.55, 0.5
SOFTNESS = 0.04
NEIGHBORS = 8
MOST_REFERENCES = 5000
ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Familiarity:
    """From 0 to 1: whether an image lies among others, and those are like a labeled one.

    Attributes:
        references: ``[r, dimensions]``, an even sample of the training images, on the sphere.
        fit: ``[r]``, how like a labeled image the group around each is.
        given: ``[g, dimensions]``, labeled images, since a rare class has no crowd to lie among.
        floor, usual: Cosines: of the least alike pairs, and of a labeled image to its neighbours.
        lift: Of ``on_sphere``.
    """

    references: Tensor
    fit: Tensor
    given: Tensor
    floor: float
    usual: float
    lift: float

    @classmethod
    def fitted(
        cls, points: Tensor, smooth: Tensor, labeled: Tensor, lift: float
    ) -> tuple["Familiarity", Tensor]:
        """Return it, and its answer for ``points``. ``smooth`` are those, spread over the graph."""
        stride = 1 + (len(points) - 1) // MOST_REFERENCES
        references, given = points[::stride], _sample(points[labeled], MOST_REFERENCES)
        pairs = _sample(points, 500) @ _sample(points, 500).T
        floor = float(pairs.quantile(0.01))

        to_labels = _nearest(smooth, _sample(smooth[labeled], MOST_REFERENCES), 1)[0][:, 0]
        to_labels[labeled] = 1
        usual = float(to_labels[~labeled].median()) if not labeled.all() else 1
        fit = _above(to_labels, floor, usual, GROUP_LIMIT)

        # Without the first, which may be the image itself.
        crowds = _nearest(points, references, NEIGHBORS + 1)[0][:, 1:].mean(dim=1)
        kept = (part.cpu().contiguous() for part in (references, fit[::stride], given))
        fitted = cls(*kept, floor, float(crowds[labeled].median()), lift)  # type: ignore[call-arg]
        return fitted, (fit * fitted._among_others(points, crowds)).masked_fill_(labeled, 1)

    def of(self, features: Tensor) -> Tensor:
        """Return ``[n]`` for new images."""
        points = on_sphere(features.cpu(), self.lift)[0]
        cosines, rows = _nearest(points, self.references, NEIGHBORS)
        # By the nearest few, or a small class would take on the answer of its surroundings.
        group = (self.fit[rows] * torch.softmax(cosines / SOFTNESS, dim=1)).sum(dim=1)
        return group * self._among_others(points, cosines.mean(dim=1))

    def _among_others(self, points: Tensor, crowds: Tensor) -> Tensor:
        likeness = crowds.maximum(_nearest(points, self.given.to(points.device), 1)[0][:, 0])
        return _above(likeness, self.floor, self.usual, IMAGE_LIMIT)


def doubted(probabilities: Tensor, familiarity: Tensor) -> Tensor:
    """Even out the classes' probabilities, as far as each image is unfamiliar."""
    even = torch.full_like(probabilities, 1 / probabilities.shape[1])
    # A little is kept, so that the likeliest class stays the likeliest.
    return even.lerp(probabilities, familiarity.to(probabilities)[:, None].clamp(min=0.01))


def _above(cosines: Tensor, floor: float, usual: float, limit: float) -> Tensor:
    if usual <= floor + 1e-6:  # No image is nearer to another than to any.
        return torch.ones_like(cosines)
    return torch.sigmoid(((cosines - floor) / (usual - floor) - limit) / SOFTNESS)


def _sample(points: Tensor, most: int) -> Tensor:
    return points[:: 1 + (len(points) - 1) // most]


def _nearest(points: Tensor, references: Tensor, count: int) -> tuple[Tensor, Tensor]:
    count = min(count, len(references))
    found = [(part @ references.T).topk(count) for part in points.split(ROWS_AT_ONCE)]
    return torch.cat([top.values for top in found]), torch.cat([top.indices for top in found])
