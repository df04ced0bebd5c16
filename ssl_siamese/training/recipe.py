"""Everything that decides a run besides its data and seed, as checked, typed values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields

from torch import nn

from ssl_siamese.data import Augmentation
from ssl_siamese.errors import InputError, require_choice, require_integer, require_number
from ssl_siamese.labeling import Labeler, Selector


@dataclass(frozen=True)
class Training:
    """How a fit trains. ``docs/configuration.md`` describes each setting."""

    steps: int | None = 150
    epochs: int | None = None
    first_fit: float = 1
    last_fit: float = 1
    batch_size: int = 100
    given_share: float | None = None
    margin: float = 0.3
    softmax_weight: float = 0
    optimizer: str = "adam"
    learning_rate: float = 1e-3
    later_learning_rate: float | None = None
    schedule: str = "constant"
    weight_decay: float = 0
    new_weights: bool = False
    standardize: bool = False
    unit_length: bool = True
    mirror: bool = False
    precision: str = "auto"
    cuda_graph: bool = False
    recalibrate: bool = False

    def __post_init__(self) -> None:
        if self.epochs is None:
            require_integer("training.steps", self.steps)
        else:
            require_integer("training.epochs", self.epochs)
        require_integer("training.batch_size", self.batch_size, at_least=4)
        for name in ("first_fit", "last_fit", "learning_rate"):
            require_number(f"training.{name}", getattr(self, name), above=0)
        for name in ("margin", "softmax_weight", "weight_decay"):
            require_number(f"training.{name}", getattr(self, name), at_least=0)
        for name in (setting.name for setting in fields(self) if setting.type is bool):
            require_choice(f"training.{name}", getattr(self, name), True, False)
        if self.given_share is not None:
            require_number("training.given_share", self.given_share, at_least=0, below=1)
        if self.later_learning_rate is not None:
            require_number("training.later_learning_rate", self.later_learning_rate, above=0)
        require_choice("training.optimizer", self.optimizer, "adam", "muon")
        require_choice("training.schedule", self.schedule, "constant", "cosine")
        require_choice("training.precision", self.precision, "auto", "float32", "bfloat16")


@dataclass(frozen=True)
class PseudoLabels:
    """What the labeler sees, and what becomes of its guesses. See ``docs/configuration.md``."""

    references: str = "labeled"
    max_references: int | None = None
    relabel: bool = False
    features: str = "embedding"
    components: int | None = 48
    patch_weight: float = 0
    class_prior: str | Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        require_choice("pseudo_labels.references", self.references, "labeled", "given")
        if self.max_references is not None:
            require_integer("pseudo_labels.max_references", self.max_references)
        require_choice("pseudo_labels.relabel", self.relabel, True, False)
        require_choice("pseudo_labels.features", self.features, "embedding", "hidden")
        if self.components is not None:
            require_integer("pseudo_labels.components", self.components)
        require_number("pseudo_labels.patch_weight", self.patch_weight, at_least=0)
        if isinstance(self.class_prior, Mapping):
            for name, share in self.class_prior.items():
                require_number(f"pseudo_labels.class_prior of {name}", share, above=0)
        elif self.class_prior not in (None, "equal", "given"):
            raise InputError(
                "pseudo_labels.class_prior must be null, equal, given, or shares such as "
                f"{{cat:3,dog:1}}, not {self.class_prior!r}"
            )


@dataclass(frozen=True)
class Recipe:
    """A whole method.

    Attributes:
        network: Takes the shape of one input, and returns a new network.
        meta_iterations: Rounds of pseudo-labeling. There is one fit more than that.
        classify_by: The ``nearest`` labeled image, as in the paper, or the nearest class ``mean``.
        budget: Multiplies the length of every fit.
        backbone: A pretrained model, whose features are the network's inputs.
        fine_tune: Train the backbone itself, in place of ``network``.
        folds: Of cross-validation over the given labels, or 0 for none.
    """

    network: Callable[[Sequence[int]], nn.Module]
    labeler: Labeler
    selector: Selector
    meta_iterations: int
    training: Training = field(default_factory=Training)
    pseudo_labels: PseudoLabels = field(default_factory=PseudoLabels)
    augmentation: Augmentation = field(default_factory=Augmentation)
    classify_by: str = "nearest"
    budget: float = 1
    backbone: str | None = None
    fine_tune: bool = False
    folds: int = 0

    def __post_init__(self) -> None:
        require_integer("meta_iterations", self.meta_iterations, at_least=0)
        require_number("budget", self.budget, above=0)
        if self.folds != 0:
            require_integer("folds, unless 0,", self.folds, at_least=2)
        require_choice("classify_by", self.classify_by, "nearest", "mean")
        require_choice("fine_tune", self.fine_tune, True, False)
        if self.fine_tune and self.backbone is None:
            raise InputError("fine_tune needs a backbone: use recipe=fine_tune")

    def steps(self, fit: int, n_labeled: int, n_images: int) -> int:
        """Return the length of fit number ``fit``, on ``n_labeled`` of ``n_images`` images."""
        training = self.training
        factors = [training.first_fit] + [1.0] * self.meta_iterations
        if self.meta_iterations:
            factors[-1] = training.last_fit
        if training.epochs is not None:
            length = factors[fit] * training.epochs * math.ceil(n_labeled / training.batch_size)
        else:
            # With every label given there is one fit, and as a baseline it is owed all the steps.
            only_fit = fit == 0 and n_labeled == n_images
            length = (sum(factors) if only_fit else factors[fit]) * (training.steps or 0)
        return max(1, round(self.budget * length))
