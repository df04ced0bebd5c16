"""Check that a recipe can train on a corpus, and choose what turns its pictures into inputs."""

from dataclasses import replace

import torch

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.encoding import Encoder, Pixels
from ssl_siamese.errors import InputError
from ssl_siamese.models.backbone import Backbone
from ssl_siamese.training.recipe import Recipe


def choose_encoder(
    corpus: Corpus, recipe: Recipe, device: torch.device, side: int | None = None
) -> tuple[Encoder | None, Recipe]:
    """Return the encoder, if the inputs need one, and the recipe with the network to train.

    Args:
        side: For files, the size that they get when there is no backbone.
    """
    if recipe.backbone is None or not corpus.train.pictures([0]):
        return Pixels(3, side, side) if side else None, recipe
    backbone = Backbone(recipe.backbone, frozen=not recipe.fine_tune).to(device)
    return backbone, replace(recipe, network=backbone.new_network) if recipe.fine_tune else recipe


def count_labels(corpus: Corpus) -> list[int]:
    """Return each class's given labels, or refuse classes that cannot be told apart."""
    labels = corpus.train.labels
    counts = torch.bincount(labels[labels >= 0], minlength=len(corpus.classes)).tolist()
    if len(counts) < 2:
        found = f"only one class, {corpus.classes[0]!r}" if counts else "none"
        raise InputError(f"training needs labels of two classes or more, and found {found}")
    if 0 in counts:
        raise InputError(f"the class {corpus.classes[counts.index(0)]!r} has no labeled image")
    return counts
