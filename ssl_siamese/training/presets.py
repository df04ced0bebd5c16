"""The recipes of ``conf/recipe/`` for a program without Hydra. A test keeps the two equal."""

from dataclasses import replace

from ssl_siamese.data import Augmentation
from ssl_siamese.labeling import LLGC, GrowingShare, NearestNeighbor, TopPercent
from ssl_siamese.models.blueprint import Blueprint
from ssl_siamese.training.recipe import PseudoLabels, Recipe, Training

_PAPER = Recipe(
    network=Blueprint("ssl_siamese.models.SmallNet"),
    labeler=NearestNeighbor(),
    selector=TopPercent(10),
    meta_iterations=25,
    training=Training(steps=None, epochs=200),
)
_STANDARD = replace(
    _PAPER,
    training=Training(steps=100, last_fit=3, learning_rate=3e-3, schedule="cosine"),
    pseudo_labels=PseudoLabels(max_references=5000),
)
_STRONG = Recipe(
    network=Blueprint("ssl_siamese.models.FastNet", {"width": 16, "grid": 3, "dimensions": 32}),
    labeler=LLGC(sigma=4, init="zeros", confidence="share", balance=0.7),
    selector=GrowingShare(95, 100),
    meta_iterations=5,
    training=Training(
        steps=300,
        last_fit=4,
        given_share=0.2,
        softmax_weight=1,
        optimizer="muon",
        learning_rate=1e-2,
        schedule="cosine",
        weight_decay=0.05,
        standardize=True,
    ),
    pseudo_labels=PseudoLabels(max_references=5000, relabel=True, features="hidden"),
    augmentation=Augmentation(rotate=10, zoom=0.1, shift=0.1, contrast=0.2, noise=1),
    classify_by="mean",
)
_TRANSFER = replace(
    _STRONG,
    network=Blueprint("ssl_siamese.models.LinearHead", {"dimensions": 64}),
    labeler=LLGC(alpha=0.98, sigma=4, init="zeros", confidence="share", balance=0.7),
    meta_iterations=1,
    training=Training(
        steps=100,
        first_fit=0.5,
        last_fit=2,
        batch_size=200,
        given_share=0.1,
        softmax_weight=1,
        learning_rate=3e-3,
        schedule="cosine",
        precision="float32",
    ),
    pseudo_labels=PseudoLabels(relabel=True, features="hidden", components=None),
    backbone="facebook/dinov2-small",
    folds=5,
)
_FINE_TUNE = replace(
    _TRANSFER,
    meta_iterations=2,
    training=Training(
        steps=100,
        first_fit=0.05,
        batch_size=40,
        given_share=0.2,
        learning_rate=1e-5,
        schedule="cosine",
    ),
    pseudo_labels=replace(_TRANSFER.pseudo_labels, max_references=5000),
    fine_tune=True,
    folds=0,
)

PRESETS = {
    "standard": _STANDARD,
    "paper": _PAPER,
    "strong": _STRONG,
    "transfer": _TRANSFER,
    "fine_tune": _FINE_TUNE,
}
