"""The Callback that runs between fits: embed, guess, choose, hand over a new split."""

from collections.abc import Mapping

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.split import Split
from ssl_siamese.errors import InputError
from ssl_siamese.labeling import UNLABELED, Guess
from ssl_siamese.labeling.priors import match_proportions
from ssl_siamese.labeling.whitening import half_whiten
from ssl_siamese.training.datamodule import SplitDataModule
from ssl_siamese.training.embeddings import Embeddings
from ssl_siamese.training.recipe import PseudoLabels, Recipe


class PseudoLabelCallback(Callback):
    """Gives the data module its next split when a fit ends, or says why there is none.

    Attributes:
        references: The labeled rows that stand for the labeled set after this fit.
        unreached: How many images of the pool no label reached.
        stop_reason: Set if this fit was the last.
    """

    def __init__(
        self,
        recipe: Recipe,
        data: SplitDataModule,
        embeddings: Embeddings,
        proportions: Tensor | None,
    ) -> None:
        self.recipe = recipe
        self.data = data
        self.embeddings = embeddings
        self.proportions = proportions
        self.references = _references(data.split, recipe.pseudo_labels, data.fit.seed)
        self.unreached = 0
        self.stop_reason: str | None = None

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.embeddings.require_healthy(self.references)
        recipe, split, done = self.recipe, self.data.split, self.data.fit.number
        relabel = recipe.pseudo_labels.relabel
        pool = _rows(~split.given if relabel else ~split.labeled)
        if done == recipe.meta_iterations:
            self.stop_reason = "all meta-iterations are done"
            return
        if not len(pool):
            self.stop_reason = "the pool is empty"
            return

        guess = self._guess(pool)
        self.unreached = int((guess.confidence == 0).sum())
        progress = done / (recipe.meta_iterations - 1) if recipe.meta_iterations > 1 else 1
        chosen = recipe.selector(guess, progress)
        chosen = chosen[guess.labels[chosen] != UNLABELED]
        if not len(chosen):
            self.stop_reason = "the selector trusts no guess"
            return
        rows, labels = pool[chosen.cpu()], guess.labels[chosen].cpu()
        self.data.split = split.with_pseudo_labels(rows, labels, done + 1, replace=relabel)

    def _guess(self, pool: Tensor) -> Guess:
        settings, split = self.recipe.pseudo_labels, self.data.split
        from_given = settings.relabel or settings.references == "given"
        known = _rows(split.given) if from_given else self.references
        rows = torch.cat([pool, known])
        if settings.features == "hidden":
            hidden = self.embeddings.embedder.embed(self.data.inputs, rows, hidden=True)
            points = half_whiten(hidden, settings.components)
        else:
            points = self.embeddings.of(rows)
        if settings.patch_weight:
            points = torch.cat([points, settings.patch_weight * self.data.patches[rows]], dim=1)
        if points.device.type == "mps":  # It lacks some of the labelers' operations.
            points = points.cpu()
        labels = torch.cat([torch.full_like(pool, UNLABELED), split.labels[known]])

        answer = self.recipe.labeler(points, labels.to(points.device))
        scores = getattr(answer, "scores", None)
        guess = Guess(
            torch.as_tensor(answer.labels[: len(pool)]).long(),
            torch.as_tensor(answer.confidence[: len(pool)]),
            None if scores is None else scores[: len(pool)],
        )
        if self.proportions is None:
            return guess
        # The pool is owed what the labeled set does not yet hold of each class.
        held = torch.bincount(split.labels[split.given if settings.relabel else split.labeled])
        owed = (self.proportions * len(split.labels) - held).clamp(min=1)
        return match_proportions(guess, owed)


def class_proportions(settings: PseudoLabels, corpus: Corpus) -> Tensor | None:
    """Return the share of each class that ``class_prior`` asks for."""
    prior, labels = settings.class_prior, corpus.train.labels
    if prior is None:
        return None
    if isinstance(prior, Mapping):
        by_name = {str(name): float(share) for name, share in prior.items()}
        if by_name.keys() != set(corpus.classes):
            raise InputError(
                f"pseudo_labels.class_prior must name the classes {', '.join(corpus.classes)}, "
                f"not {', '.join(by_name)}"
            )
        shares = torch.tensor([by_name[name] for name in corpus.classes])
    elif prior == "given":
        shares = torch.bincount(labels[labels != UNLABELED]).float()
    else:
        shares = torch.ones(len(corpus.classes))
    return shares / shares.sum()


def _references(split: Split, settings: PseudoLabels, seed: int) -> Tensor:
    """Return every given row, and at most ``max_references`` pseudo-labeled rows."""
    pseudo = _rows(split.pseudo)
    sample = np.random.default_rng([seed, 1]).permutation(len(pseudo))[: settings.max_references]
    return torch.cat([_rows(split.given), pseudo[sample]]).sort().values


def _rows(mask: Tensor) -> Tensor:
    return mask.nonzero()[:, 0]
