"""Judge each given label by all the others, with no folds: leaving one out has a closed form."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.split import rows_of
from ssl_siamese.labeling import UNLABELED
from ssl_siamese.labeling.suggestions import PointsOf

PENALTY, SHARPNESS = 1.0, 10
FLAGGED_FROM = 0.95


class Audit(NamedTuple):
    """For each labeled image, the most suspect first.

    Attributes:
        guesses: The likeliest class by the labels of the other images, its copies left out too.
        scores: From 0 to 1. Above a half, the guess is another class.
    """

    rows: Tensor
    guesses: Tensor
    scores: Tensor
    flagged: Tensor


def audit(corpus: Corpus, points: PointsOf) -> Audit:
    rows = rows_of(corpus.train.labels != UNLABELED)
    labels, (firsts, node_of) = (
        corpus.train.labels[rows],
        corpus.groups[rows].unique(return_inverse=True),
    )
    ticks = one_hot(labels, len(corpus.classes)).float()
    targets = normalize(
        torch.zeros(len(firsts), ticks.shape[1]).index_add_(0, node_of, ticks), p=1, dim=1
    )
    fits = left_out_scores(points(firsts), targets)[node_of]
    # Nothing else shows what a class's only image should look like.
    is_alone = ((targets > 0).sum(dim=0) == 1)[labels]
    own, rival = (fits * ticks).sum(dim=1), fits.masked_fill(ticks > 0, -torch.inf).amax(dim=1)
    scores = torch.sigmoid(SHARPNESS * (rival - own)).masked_fill(is_alone, 0)
    guesses, order = (
        fits.argmax(dim=1).where(~is_alone, labels),
        scores.argsort(descending=True, stable=True),
    )
    return Audit(rows[order], guesses[order], scores[order], scores[order] >= FLAGGED_FROM)


def left_out_scores(points: Tensor, targets: Tensor) -> Tensor:
    """Return what ridge regression predicts for each row, if it is fitted without that row."""
    is_tall = len(points) > points.shape[1]
    products = (points.T @ points if is_tall else points @ points.T).double()
    products.diagonal().add_(PENALTY)
    inverse = torch.linalg.inv(products).float()
    if not is_tall:
        return targets - inverse @ targets / inverse.diagonal()[:, None]
    leverage = torch.cat([((part @ inverse) * part).sum(dim=1) for part in points.split(4096)])[
        :, None
    ]
    return (points @ (inverse @ (points.T @ targets)) - leverage * targets) / (1 - leverage)
