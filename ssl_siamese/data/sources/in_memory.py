"""What a Python program holds, an array or a ``Dataset``, as samples and as a corpus."""

from collections.abc import Mapping, Sequence, Sized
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

# Hugging Face's names for the kinds of column, and the usual names of such a column.
COLUMNS = {"Image": ("image", "img"), "ClassLabel": ("label", "labels")}


def is_dataset(inputs: object) -> bool:
    """Whether it is torch's or Hugging Face's."""
    return isinstance(inputs, Dataset) or hasattr(type(inputs), "column_names")


def as_corpus(inputs: ArrayLike | Dataset, labels: ArrayLike | None) -> tuple[Corpus, np.ndarray]:
    """Return the corpus, and its classes as the values that ``labels`` has, sorted."""
    samples, own_labels = as_samples(inputs)
    targets = np.asarray(with_minus_ones(own_labels if labels is None else labels))
    if targets.shape != (len(samples),):
        raise InputError(f"expected {len(samples)} labels, not shape {list(targets.shape)}")
    given = has_label(targets)
    values, codes = np.unique(targets[given].tolist(), return_inverse=True)
    samples.labels[torch.from_numpy(given)] = torch.from_numpy(codes).long()
    return Corpus([str(value) for value in values], samples), values


def with_minus_ones(labels: Any) -> Any:
    """Put -1 for what says "no label": ``None``, NaN, pandas' ``NA``, ``""`` and so on."""
    if labels is None:
        return None
    array = np.asarray(labels)
    if array.dtype.kind == "f" and np.isnan(array).any():  # Whole numbers, made floats by the gaps.
        array = np.where(np.isnan(array), UNLABELED, array)
        return array.astype(np.int64) if (array == array.round()).all() else array
    if array.dtype.kind not in "OU":
        return labels
    targets = np.array(labels, dtype=object)
    for at, label in np.ndenumerate(targets):
        is_gap = not isinstance(label, str) and str(label) in ("None", "nan", "<NA>")
        if is_gap or means_no_label(str(label)):
            targets[at] = UNLABELED
    return targets


def has_label(targets: np.ndarray) -> np.ndarray:
    return ~np.isin(targets.astype(str), ("-1", "-1.0"))


def as_class_names(labels: Any, classes: Sequence[str]) -> list[str]:
    """Return a batch's labels as ``as_corpus`` would name them, and empty for none."""
    targets = np.asarray(with_minus_ones(labels.cpu() if isinstance(labels, Tensor) else labels))
    plain = {name.removesuffix(".0"): name for name in classes}
    names = np.where(has_label(targets), targets.astype(str), "").ravel().tolist()
    return [name if name in classes else plain.get(name.removesuffix(".0"), name) for name in names]


def as_samples(inputs: ArrayLike | Dataset, name: str = "X") -> tuple[Samples, list[Any]]:
    """Return unlabeled samples, and the labels that came with them: -1 where none did."""
    if not is_dataset(inputs):
        tensor = as_inputs(inputs, name)  # type: ignore[arg-type]
        return _unlabeled(tensor), [UNLABELED] * len(tensor)
    pairs = [_pair(item, inputs) for item in _items(inputs)]
    if not pairs:
        raise InputError("the Dataset is empty")
    pool = {at for at, name in enumerate(names_of_classes(inputs)) if means_no_label(str(name))}
    arrays = [array for array, _ in pairs]
    labels = [UNLABELED if label in pool else label for _, label in pairs]
    if len({array.shape for array in arrays}) == 1:
        return _unlabeled(as_inputs(np.stack(arrays), "the Dataset's items")), labels
    pictures = [as_inputs(array[None], "the Dataset's items")[0] for array in arrays]
    if any(picture.ndim != 3 for picture in pictures):
        raise InputError("the Dataset's feature vectors differ in length")
    return replace(_unlabeled(torch.empty(len(pictures), 0)), originals=pictures), labels


def names_of_classes(dataset: Any) -> Sequence[str]:
    """Return what a ``Dataset``'s labels stand for, if it says."""
    if features := _features(dataset):
        return getattr(features.get(_column(features, "ClassLabel", dataset)), "names", ())
    if hasattr(dataset, "indices"):  # A Subset.
        return names_of_classes(getattr(dataset, "dataset", None))
    return getattr(dataset, "classes", ())


def _unlabeled(inputs: Tensor) -> Samples:
    return Samples.numbered(inputs, torch.full((len(inputs),), UNLABELED))


def _items(dataset: Any) -> Any:
    if isinstance(dataset, Mapping):
        raise InputError(
            f"the Dataset holds the splits {', '.join(dataset)}: choose one with split"
        )
    if isinstance(dataset, IterableDataset) or not isinstance(dataset, Dataset):
        return dataset
    if not isinstance(dataset, Sized):
        raise InputError(f"the Dataset {type(dataset).__name__} needs a __len__")
    return (dataset[row] for row in range(len(dataset)))


def _features(dataset: Any) -> Mapping[Any, Any]:
    return (dataset.features or {}) if hasattr(type(dataset), "column_names") else {}


def _column(item: Mapping[str, Any], kind: str, dataset: Any) -> str | None:
    """Find a column by its usual name, or else by its kind."""
    of_kind = [key for key, feature in _features(dataset).items() if type(feature).__name__ == kind]
    found = [key for key in COLUMNS[kind] if key in item] or of_kind
    if len(found) > 1 or (not found and kind == "Image"):
        raise InputError(
            f"cannot tell which of the Dataset's columns {', '.join(found or item)} is the "
            f"{COLUMNS[kind][0]}: rename one to {COLUMNS[kind][0]}"
        )
    return found[0] if found else None


def _pair(item: Any, dataset: Any) -> tuple[np.ndarray, Any]:
    if isinstance(item, Mapping):
        image, label = (item.get(_column(item, kind, dataset)) for kind in COLUMNS)
        item = np.asarray(image) if isinstance(image, list) else image, label
    image, label, *_ = (*item, None) if isinstance(item, tuple | list) else (item, None)
    if isinstance(image, Image.Image) and image.mode != "L":
        image = as_rgb(image)
    if not isinstance(image, Image.Image | Tensor | np.ndarray) or np.asarray(label).size != 1:
        raise InputError("a Dataset's item must be an image, or a pair of an image and one label")
    array = image.detach().cpu().numpy() if isinstance(image, Tensor) else np.asarray(image)
    return array, UNLABELED if label is None else np.asarray(label).item()
