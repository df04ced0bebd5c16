"""Guess labels for fixed points, as often as the labels change."""

from functools import partial

import torch
from torch import Tensor

from ssl_siamese.labeling.guess import UNLABELED, Guess, Labeler
from ssl_siamese.labeling.priors import match_proportions


class Guesser:
    """Does once what depends on the points alone, for a labeler that has ``prepare(points)``."""

    def __init__(self, labeler: Labeler, points: Tensor) -> None:
        # MPS lacks some of the labelers' operations.
        self.points = points.cpu() if points.device.type == "mps" else points
        prepare = getattr(labeler, "prepare", lambda points: partial(labeler, points))
        self.answer = prepare(self.points)

    def pool(self, labels: Tensor, proportions: Tensor | None = None) -> Guess:
        """Return the guesses for the rows whose label is -1, in ``proportions`` if given."""
        labels = labels.to(self.points.device)
        answer, pool = self.answer(labels), labels == UNLABELED
        scores = getattr(answer, "scores", None)
        guess = Guess(
            torch.as_tensor(answer.labels, device=pool.device)[pool].long(),
            torch.as_tensor(answer.confidence, device=pool.device)[pool],
            None if scores is None else torch.as_tensor(scores, device=pool.device)[pool],
        )
        return guess if proportions is None else match_proportions(guess, proportions)
