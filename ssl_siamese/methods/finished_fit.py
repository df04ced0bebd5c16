"""What a method is shown when a fit has ended."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ssl_siamese.data.split import Split, rows_of
from ssl_siamese.labeling.editing import outvoted
from ssl_siamese.methods.embeddings import Embeddings


@dataclass(frozen=True)
class FinishedFit:
    """Fit ``number``, counted from 0, which trained on ``split``."""

    number: int
    seed: int
    split: Split
    embeddings: Embeddings
    max_references: int | None

    @cached_property
    def references(self) -> Tensor:
        """Every given row, and at most ``max_references`` pseudo-labeled rows."""
        sample = self.sample(rows_of(self.split.pseudo), self.max_references)
        return torch.cat([rows_of(self.split.given), sample]).sort().values

    @cached_property
    def edited_references(self) -> Tensor:
        """Those without the pseudo-labeled rows that their neighbours outvote."""
        rows, points = self.references, self.embeddings.of(self.references)
        labels, pseudo = self.split.labels[rows], rows_of(self.split.pseudo[rows])
        losers = outvoted(points, labels.to(points.device), pseudo.to(points.device)).cpu()
        return rows[torch.ones_like(rows, dtype=torch.bool).index_fill(0, pseudo[losers], False)]

    def sample(self, rows: Tensor, most: int | None) -> Tensor:
        return rows[np.random.default_rng([self.seed, 1]).permutation(len(rows))[:most]]
