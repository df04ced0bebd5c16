"""Guess labels for fixed points, as often as the labels change."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ssl_siamese.labeling.guess import UNLABELED, Guess, Labeler
from ssl_siamese.labeling.llgc import LLGC
from ssl_siamese.labeling.priors import match_proportions
from ssl_siamese.labeling.spread import Spread


class Guesser:
    """Does once what depends on the points alone, for the labelers that have a graph."""

    def __init__(self, labeler: Labeler, points: Tensor) -> None:
        # MPS lacks some of the labelers' operations.
        self.points = points.cpu() if points.device.type == "mps" else points
        self.answer: Any = partial(labeler, self.points)
        if type(labeler) is LLGC or type(labeler) is Spread:  # A subclass may have its own call.
            self.answer = labeler.prepare(self.points)

    def __call__(self, labels: Tensor, proportions: Tensor | None = None) -> Guess:
        """Answer for every row. Those whose label is -1 get theirs in ``proportions``, if given."""
        labels = labels.to(self.points.device)
        answer, pool = self.answer(labels), labels == UNLABELED
        on_device = partial(torch.as_tensor, device=labels.device)
        scores = getattr(answer, "scores", None)
        guess = Guess(
            on_device(answer.labels).long(),
            on_device(answer.confidence),
            None if scores is None else on_device(scores),
        )
        return guess if proportions is None else match_proportions(guess, proportions, pool)
