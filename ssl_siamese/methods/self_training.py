"""The paper's method: fit with a triplet loss, guess labels, trust the surest, repeat."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.split import Split, rows_of
from ssl_siamese.labeling import UNLABELED, Guess, Spread
from ssl_siamese.labeling.guess import UNFAMILIAR, ask_labeler
from ssl_siamese.labeling.priors import class_proportions, match_proportions, owed_to_pool
from ssl_siamese.labeling.selectors import ask_selector
from ssl_siamese.labeling.shares import ShareLimits, favor_dominant
from ssl_siamese.methods.finished_fit import FinishedFit
from ssl_siamese.methods.method import Loop, Method
from ssl_siamese.methods.objective import TripletObjective
from ssl_siamese.methods.points import Points
from ssl_siamese.models import Classifier

COUNTED_IMAGES = 10_000
OF_CONSISTENCY = ("threshold", "pool_operations", "teacher")


class SelfTraining(Method):
    """Algorithm 1 with ``NearestNeighbor`` as its labeler, and Algorithm 2 with ``LLGC``."""

    objective = TripletObjective

    def __init__(self, corpus: Corpus, loop: Loop, device: torch.device) -> None:
        super().__init__(corpus, loop, device)
        self.settings = loop.settings
        self.limits: ShareLimits | None = None
        self.points = Points(corpus.train.kind, loop.settings, loop.labeler)
        prior = loop.settings.class_prior
        self.proportions = class_proportions(prior, corpus.classes, corpus.train.labels)

    def next_split(self, fit: FinishedFit) -> Split | str:
        split, relabel = fit.split, self.settings.relabel
        pool = rows_of(~split.given if relabel else ~split.labeled)
        if not len(pool):
            return "the pool is empty"
        if self.settings.hold_shares and self.proportions is None and not fit.number:
            self.limits = self._share_limits(fit, pool)

        # All processes embed. The leader alone guesses and selects, so that all hold one split.
        guess = self._embed(fit, pool)
        rows, labels, self.unreached = fit.embeddings.processes.from_leader(
            lambda: self._select(fit, pool, guess())
        )
        if not len(rows):
            return "the selector trusts no guess"
        return split.with_pseudo_labels(rows, labels, fit.number + 1, replace=relabel)

    def _embed(self, fit: FinishedFit, pool: Tensor) -> Callable[[], Guess]:
        """Embed the pool and the labeled images. Return what guesses the one from the other."""
        from_given = self.settings.relabel or self.settings.references == "given"
        known = rows_of(fit.split.given) if from_given else fit.references
        points = self.points.of(torch.cat([pool, known]), fit.embeddings)
        if (familiarity := self.familiarity(fit)) is None:
            return lambda: self._guess(fit.split, pool, known, points)
        return lambda: self._guess(fit.split, pool, known, points).without(
            familiarity[pool] < UNFAMILIAR
        )

    def _guess(self, split: Split, pool: Tensor, known: Tensor, points: Tensor) -> Guess:
        labels = torch.cat([torch.full_like(pool, UNLABELED), split.labels[known]])
        guess = ask_labeler(self.loop.labeler, points, labels).take(torch.arange(len(pool)))
        if self.proportions is not None:
            owed = owed_to_pool(self.proportions, split.labels.index_fill(0, pool, UNLABELED))
            return match_proportions(guess, owed)
        return favor_dominant(guess) if isinstance(self.loop.labeler, Spread) else guess

    def _select(self, fit: FinishedFit, pool: Tensor, guess: Guess) -> tuple[Tensor, Tensor, int]:
        """Return the surest guesses' rows and labels, and how many no label has reached."""
        unreached, rounds = int((guess.confidence == 0).sum()), self.loop.meta_iterations
        if self.limits and self.settings.hold_shares:
            kept = fit.split.pseudo.index_fill(0, pool, False)
            guess = self.limits.hold(guess, self._count_by_class(fit.split, kept))
        if self.settings.confidence == "margin":
            guess = guess.by_margin()
        progress = fit.number / (rounds - 1) if rounds > 1 else 1
        chosen = ask_selector(self.loop.selector, guess, progress)
        return pool[chosen.cpu()], guess.labels[chosen].cpu(), unreached

    def _share_limits(self, fit: FinishedFit, pool: Tensor) -> ShareLimits:
        model = self.classifier(fit, is_last=False)
        distances = model.distances(fit.embeddings.of(fit.sample(pool, COUNTED_IMAGES)))
        given = self._count_by_class(fit.split, fit.split.given)
        return ShareLimits.around(model.probabilities(distances.cpu()), given)

    def _count_by_class(self, split: Split, images: Tensor) -> Tensor:
        return torch.bincount(split.labels[images], minlength=len(self.corpus.classes))

    def classifier(self, fit: FinishedFit, is_last: bool) -> Classifier:
        classes, rows = self.corpus.classes, self._reference_rows(fit, is_last)
        references = fit.embeddings.of(rows)
        labels = fit.split.labels[rows].to(references.device)
        if self.loop.classify_by == "mean":
            means = [references[labels == label].mean(dim=0) for label in range(len(classes))]
            references, labels = torch.stack(means), torch.arange(len(classes)).to(labels)
        shape = list(self.corpus.train.inputs.shape[1:])
        return Classifier(classes, shape, fit.embeddings.embedder, references, labels)

    def _reference_rows(self, fit: FinishedFit, is_last: bool) -> Tensor:
        """Return the images that the model classifies by. Only the last can afford them all."""
        if self.loop.classify_by == "vote":
            return fit.edited_references
        return rows_of(fit.split.labeled) if is_last else fit.references

    def _own_references(self, fit: FinishedFit) -> Tensor | None:
        rows = self._reference_rows(fit, is_last=True)
        if self.loop.classify_by == "mean" or len(rows) == len(self.corpus.classes):
            return None
        return torch.full_like(fit.split.labels, -1).index_copy(0, rows, torch.arange(len(rows)))

    def stateful_parts(self) -> dict[str, Any]:
        parts = {"loop": self, "labeler": self.loop.labeler, "selector": self.loop.selector}
        return {name: part for name, part in parts.items() if hasattr(part, "state_dict")}

    def state_dict(self) -> dict[str, Any]:
        return self.limits._asdict() if self.limits else {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.limits = ShareLimits(**{key: value.cpu() for key, value in state.items()})

    @classmethod
    def for_run(cls, corpus: Corpus, loop: Loop, device: torch.device, network: object) -> Method:
        if corpus.train.kind == "features":  # A recipe's value is for images.
            loop = replace(loop, settings=replace(loop.settings, patch_weight=0))
        return cls(corpus, loop, device)

    @classmethod
    def unread(cls, settings: Mapping[str, Any]) -> dict[str, tuple[object, list[str]]]:
        is_ours = settings["labeler._target_"].startswith("ssl_siamese.")
        by_margin = settings["pseudo_labels.confidence"] == "margin" and is_ours
        return {
            "no step guesses labels": (True, [f"training.{key}" for key in OF_CONSISTENCY]),
            "pseudo_labels.confidence is margin": (by_margin, ["labeler.confidence"]),
        }
