"""The field's usual baseline: FixMatch (Sohn et al., 2020), on our splits and networks."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ssl_siamese.training.objective import Objective


class FixMatch(Objective):
    """The embedder ends in a linear layer on the hidden features, which gives the logits."""

    def _prepare(self, inputs: Tensor, embeddings: Tensor, n_classes: int) -> None:
        width = self.embedder.embed(inputs[:2], hidden=True).shape[1]
        self.embedder.end_in(nn.Linear(width, n_classes))

    def _loss(self, inputs: Tensor, labels: Tensor, *views: Tensor) -> tuple[Tensor, ...]:
        if not views:
            return (cross_entropy(self._together(self.embedder, inputs), labels),)
        weak, strong = views
        with torch.no_grad():
            confidence, guesses = self._together(self.embedder, weak).softmax(dim=1).max(dim=1)
        logits = self._together(self.embedder, torch.cat([inputs, strong]))
        of_labeled, of_pool = logits.split([len(labels), len(guesses)])
        trusted = confidence >= self.settings.threshold
        pool_loss = (cross_entropy(of_pool, guesses, reduction="none") * trusted).mean()
        return (cross_entropy(of_labeled, labels) + pool_loss,)
