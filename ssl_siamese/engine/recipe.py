"""Everything that decides a run besides its data and seed, as checked, typed values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import nn

from ssl_siamese.data import Augmentation
from ssl_siamese.engine.optimizers import NewOptimizer
from ssl_siamese.errors import InputError, require_choice, require_integer, require_number
from ssl_siamese.labeling import Labeler, Selector
from ssl_siamese.methods import METHODS
from ssl_siamese.methods.method import Loop, Method
from ssl_siamese.methods.objective import Loss
from ssl_siamese.models.backbones.precision import PRECISIONS
from ssl_siamese.settings import PseudoLabels, Training


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A method with all its parts. ``conf/`` holds the defaults.

    Attributes:
        network: Takes the shape of one input, and returns a new network.
        loss: Called as ``loss(embeddings, labels)``, or ``None`` for the batch-all triplet loss.
        unlabeled_loss: As in ``TripletModule``.
        optimizer: Makes an optimizer of the weights, or ``None`` for ``training.optimizer``.
        meta_iterations: Rounds of pseudo-labeling. There is one fit more than that.
        classify_by: As in ``PseudoLabelCallback``.
        budget: Multiplies the length of every fit.
        backbone: A pretrained model, whose features are the network's inputs.
        backbone_precision: Of a frozen backbone's arithmetic.
        fine_tune: Train the backbone itself, in place of ``network``.
        tiles: A frozen backbone sees all of a long picture, and not only its centre.
        picture_scale: Deep pictures share one scale as a ``set``, or ``each`` is stretched.
        folds: Of cross-validation over the given labels, or 0 for none.
    """

    network: Callable[[Sequence[int]], nn.Module]
    loss: Loss | None
    unlabeled_loss: Callable[..., nn.Module] | None
    optimizer: NewOptimizer | None
    labeler: Labeler
    selector: Selector
    meta_iterations: int
    training: Training
    pseudo_labels: PseudoLabels
    augmentation: Augmentation
    classify_by: str
    budget: float
    backbone: str | None
    backbone_precision: str
    fine_tune: bool
    tiles: bool
    picture_scale: str
    folds: int

    def __post_init__(self) -> None:
        require_integer("meta_iterations", self.meta_iterations, at_least=0)
        require_number("budget", self.budget, above=0)
        if self.folds != 0:
            require_integer("folds, unless 0,", self.folds, at_least=2)
        require_choice("fine_tune", self.fine_tune, True, False)
        require_choice("backbone_precision", self.backbone_precision, "auto", *PRECISIONS)
        require_choice("tiles", self.tiles, True, False)
        require_choice("picture_scale", self.picture_scale, "set", "each")
        self.method.check(self.training, self.loop.meta_iterations, self.loss, self.unlabeled_loss)
        if self.fine_tune and self.backbone is None:
            raise InputError("fine_tune needs a backbone: use recipe=fine_tune")

    @property
    def method(self) -> type[Method]:
        return METHODS[self.training.method]

    @property
    def loop(self) -> Loop:
        parts = self.labeler, self.selector, self.classify_by, self.pseudo_labels
        return Loop(*parts, self.meta_iterations)

    def steps(self, fit: int, n_labeled: int, n_images: int) -> int:
        """Return the length of fit number ``fit``, on ``n_labeled`` of ``n_images`` images."""
        training = self.training
        factors = [training.first_fit] + [1.0] * self.meta_iterations
        if self.meta_iterations:
            factors[-1] = training.last_fit
        factor = factors[min(fit, self.meta_iterations)]
        if fit == 0 and n_labeled == n_images:
            # With every label given there is one fit, and as a baseline it is owed all the steps.
            factor = training.all_labels_fit or (factor if training.epochs else sum(factors))
        if training.epochs is not None:
            length = factor * training.epochs * math.ceil(n_labeled / training.batch_size)
        else:
            length = factor * (training.steps or 0)
        return max(1, round(self.budget * length))
