"""The loop as a scikit-learn estimator."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor, nn

from ssl_siamese.data.arrays import as_inputs
from ssl_siamese.data.corpus import Corpus, Samples
from ssl_siamese.data.encoding import encode_all
from ssl_siamese.errors import require_choice, require_integer
from ssl_siamese.hardware import pick_device
from ssl_siamese.labeling import UNLABELED, Labeler
from ssl_siamese.training.inputs import choose_encoder, count_labels
from ssl_siamese.training.loop import SelfTraining
from ssl_siamese.training.presets import PRESETS
from ssl_siamese.training.recipe import Recipe


class SiameseClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Labels the rows whose ``y`` is -1, and classifies new ones.

    ``X`` is images, ``[n, height, width]`` with or without channels, or features ``[n, d]``.
    An argument left at ``None`` takes the recipe's value.

    Args:
        recipe: ``standard``, ``paper``, ``strong``, ``transfer`` or ``fine_tune``. ``auto`` is
            ``strong`` for images and ``transfer`` for features, and downloads nothing.
        seed: Fixes the weights and the batches.
        network: A module from a batch of inputs to embeddings. A copy of it is trained.
        labeler: Called as ``LLGC()`` is.
        backbone: A pretrained model's name or folder, for images.
        meta_iterations: Rounds of pseudo-labeling.
        budget: Multiplies the length of every fit.
        class_prior: ``equal``, ``given``, or a share for each class.
        folds: Of cross-validation over the given labels, or 0 for none.
        device: ``auto``, ``cpu``, ``cuda``, ``cuda:N`` or ``mps``.

    Attributes:
        classes_: The labels, sorted.
        transduction_: A label for every row that ``fit`` saw.
        confidence_: The probability of each of those.
        cross_validation_: ``error`` and its ``interval``, in percent, or ``None`` with no folds.
    """

    def __init__(
        self,
        recipe: str = "auto",
        *,
        seed: int = 0,
        network: nn.Module | None = None,
        labeler: Labeler | None = None,
        backbone: str | None = None,
        meta_iterations: int | None = None,
        budget: float = 1,
        class_prior: str | Mapping[Any, float] | None = None,
        folds: int | None = None,
        device: str = "auto",
    ) -> None:
        self.recipe = recipe
        self.seed = seed
        self.network = network
        self.labeler = labeler
        self.backbone = backbone
        self.meta_iterations = meta_iterations
        self.budget = budget
        self.class_prior = class_prior
        self.folds = folds
        self.device = device

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        require_integer("seed", self.seed, at_least=0)
        values, targets = validate_data(self, X, y, allow_nd=True)
        inputs, given = as_inputs(values, "X"), ~np.isin(targets.astype(str), ("-1", "-1.0"))
        check_classification_targets(targets[given].tolist())
        labels = torch.full((len(inputs),), UNLABELED)
        self.classes_, codes = np.unique(targets[given].tolist(), return_inverse=True)
        labels[torch.from_numpy(given)] = torch.from_numpy(codes).long()
        corpus = Corpus([str(name) for name in self.classes_], Samples.numbered(inputs, labels))
        count_labels(corpus)

        device = pick_device(self.device)
        encoder, recipe = choose_encoder(corpus, self._recipe(inputs), device)
        if encoder:
            encoded = Samples.numbered(encode_all(list(inputs), encoder), labels)
            corpus = replace(corpus, train=encoded)
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            outcome = SelfTraining(corpus, recipe, self.seed, device).run()

        self.model_ = replace(outcome.classifier, encoder=encoder)
        guesses, confidence = outcome.transduction()
        self.transduction_, self.confidence_ = self.classes_[guesses.numpy()], confidence.numpy()
        self.cross_validation_ = outcome.held_out and outcome.held_out.estimate()
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        embeddings = self._embed(X)
        return self.model_.probabilities(self.model_.distances(embeddings).cpu().double()).numpy()

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the embeddings."""
        return self._embed(X).cpu().numpy()

    def _embed(self, X: ArrayLike) -> Tensor:
        check_is_fitted(self, "model_")
        return self.model_.embed(validate_data(self, X, allow_nd=True, reset=False))

    def _recipe(self, inputs: Tensor) -> Recipe:
        require_choice("recipe", self.recipe, "auto", *PRESETS)
        features = inputs.ndim == 2
        automatic = "transfer" if features or self.backbone else "strong"
        recipe = PRESETS[automatic if self.recipe == "auto" else self.recipe]
        network = PRESETS["transfer"].network if features or self.backbone else None
        changes: dict[str, Any] = {
            "network": network if self.network is None else lambda _: copy.deepcopy(self.network),
            "labeler": self.labeler,
            "backbone": self.backbone,
            "meta_iterations": self.meta_iterations,
            "budget": self.budget,
            "folds": self.folds,
            "pseudo_labels": replace(recipe.pseudo_labels, class_prior=self.class_prior),
        }
        return replace(recipe, **{key: to for key, to in changes.items() if to is not None})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
