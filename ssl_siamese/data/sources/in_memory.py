"""What a Python program holds, an array or a torch ``Dataset``, as samples and as a corpus."""

from collections.abc import Sized
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset

from ssl_siamese.data.classes import means_no_label
from ssl_siamese.data.corpus import Corpus, Samples
from ssl_siamese.data.images.pictures import as_rgb
from ssl_siamese.data.sources.arrays import as_inputs
from ssl_siamese.errors import InputError
from ssl_siamese.labeling import UNLABELED


def as_corpus(inputs: ArrayLike | Dataset, labels: ArrayLike | None) -> tuple[Corpus, np.ndarray]:
    """Return the corpus, and its classes as the values that ``labels`` has, sorted."""
    samples, own_labels = as_samples(inputs)
    targets = np.asarray(with_minus_ones(own_labels if labels is None else labels))
    if targets.shape != (len(samples),):
        raise InputError(f"expected {len(samples)} labels, not shape {list(targets.shape)}")
    given = ~np.isin(targets.astype(str), ("-1", "-1.0"))
    values, codes = np.unique(targets[given].tolist(), return_inverse=True)
    samples.labels[torch.from_numpy(given)] = torch.from_numpy(codes).long()
    return Corpus([str(value) for value in values], samples), values


def with_minus_ones(labels: Any) -> Any:
    """Put -1 for what says "no label" among text or objects: ``None``, NaN, ``""`` and so on."""
    if labels is None or np.asarray(labels).dtype.kind not in "OU":
        return labels
    targets = np.array(labels, dtype=object)
    for at, label in np.ndenumerate(targets):
        is_gap = not isinstance(label, str) and str(label) in ("None", "nan", "<NA>")
        if is_gap or means_no_label(str(label)):
            targets[at] = UNLABELED
    return targets


def as_samples(inputs: ArrayLike | Dataset, name: str = "X") -> tuple[Samples, list[Any]]:
    """Return unlabeled samples, and the labels that came with them: -1 where none did."""
    if not isinstance(inputs, Dataset):
        tensor = as_inputs(inputs, name)
        return _unlabeled(tensor), [UNLABELED] * len(tensor)
    items = inputs if isinstance(inputs, IterableDataset) else _indexed(inputs)
    pairs = [_pair(item) for item in items]
    if not pairs:
        raise InputError("the Dataset is empty")
    arrays, labels = [array for array, _ in pairs], [label for _, label in pairs]
    if len({array.shape for array in arrays}) == 1:
        return _unlabeled(as_inputs(np.stack(arrays), "the Dataset's items")), labels
    pictures = [as_inputs(array[None], "the Dataset's items")[0] for array in arrays]
    if any(picture.ndim != 3 for picture in pictures):
        raise InputError("the Dataset's feature vectors differ in length")
    return replace(_unlabeled(torch.empty(len(pictures), 0)), originals=pictures), labels


def _unlabeled(inputs: Tensor) -> Samples:
    return Samples.numbered(inputs, torch.full((len(inputs),), UNLABELED))


def _indexed(dataset: Dataset) -> Any:
    if not isinstance(dataset, Sized):
        raise InputError(f"the Dataset {type(dataset).__name__} needs a __len__")
    return (dataset[row] for row in range(len(dataset)))


def _pair(item: Any) -> tuple[np.ndarray, Any]:
    image, label, *_ = (*item, None) if isinstance(item, tuple | list) else (item, None)
    if isinstance(image, Image.Image) and image.mode != "L":
        image = as_rgb(image)
    if not isinstance(image, Image.Image | Tensor | np.ndarray) or np.asarray(label).size != 1:
        raise InputError("a Dataset's item must be an image, or a pair of an image and one label")
    array = image.detach().cpu().numpy() if isinstance(image, Tensor) else np.asarray(image)
    return array, UNLABELED if label is None else np.asarray(label).item()
