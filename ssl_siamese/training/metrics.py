"""The only code that reads the test set's labels and the pool's true ones."""

import torch
from torch import Tensor
from torchmetrics.functional.classification import multiclass_confusion_matrix

from ssl_siamese.data.corpus import Samples
from ssl_siamese.data.split import Split
from ssl_siamese.labeling import UNLABELED
from ssl_siamese.models import Classifier


def confusion_matrix(classifier: Classifier, samples: Samples, exact: bool) -> Tensor:
    """Count ``[true class, predicted class]`` by 1-NN."""
    embeddings = classifier.embedder.embed(samples.inputs, exact=exact)
    predicted = classifier.distances(embeddings).argmin(dim=1).cpu()
    return multiclass_confusion_matrix(predicted, samples.labels, len(classifier.classes))


def error_percent(confusion: Tensor) -> float:
    total = int(confusion.sum())
    return 100 * (total - int(confusion.trace())) / total


def pseudo_label_accuracy(split: Split, truth: Tensor | None) -> float | None:
    """Return the percent of pseudo-labels that are right, where that can be known."""
    if truth is None or not (known := split.pseudo & (truth != UNLABELED)).any():
        return None
    return 100 * int((split.labels == truth)[known].sum()) / int(known.sum())


def pseudo_label_counts(split: Split, n_classes: int) -> list[int]:
    return torch.bincount(split.labels[split.pseudo], minlength=n_classes).tolist()
