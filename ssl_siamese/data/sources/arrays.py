"""Arrays as users hold them, turned into the one form that the rest of the package takes."""

import warnings
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ssl_siamese.data.classes import class_names, encode_labels, means_no_label
from ssl_siamese.data.corpus import Samples
from ssl_siamese.data.mapped import blocks, new_rows
from ssl_siamese.errors import InputError
from ssl_siamese.labeling import UNLABELED

CHANNEL_COUNTS = (1, 3, 4)


def as_inputs(values: ArrayLike, name: str = "the images") -> Tensor:
    """Return uint8 images ``[n, channels, height, width]``, or float32 features ``[n, d]``."""
    array = np.asarray(values.detach().cpu() if isinstance(values, Tensor) else values)
    if array.dtype.kind not in "buif" or array.ndim not in (2, 3, 4) or not array.size:
        raise InputError(
            f"{name} must be numbers of shape [n, height, width], with or without channels, "
            f"or [n, features]; found {array.dtype} {list(array.shape)}"
        )
    for block in blocks(array.shape) if array.dtype.kind == "f" else ():
        if not (finite := np.isfinite(array[block])).all():
            row = block.start + finite.reshape(len(finite), -1).all(axis=1).argmin()
            raise InputError(f"found NaN or infinity in {name}, first in row {row}")
    if array.ndim == 2:
        return _converted(array, lambda rows: rows.astype(np.float32))
    array = _channels_last(array, name)
    return _converted(array, partial(_as_bytes, top=_top(array, name))).permute(0, 3, 1, 2)


def _converted(array: np.ndarray, convert: Callable[[np.ndarray], np.ndarray]) -> Tensor:
    """Convert a block at a time. An array that is right as it is, is not copied."""
    first = convert(array[:1])
    in_order = array.flags.c_contiguous and min(array.strides) >= 0
    if in_order and (first.dtype, first.shape) == (array.dtype, array[:1].shape):
        with warnings.catch_warnings(action="ignore"):  # It may be read-only. We never write to it.
            return torch.from_numpy(array)
    inputs = new_rows(len(array), torch.from_numpy(first[0].copy()))
    for block in blocks(array.shape):
        inputs.numpy()[block] = convert(array[block])
    return inputs


def _channels_last(array: np.ndarray, name: str) -> np.ndarray:
    if array.ndim == 3:
        return array[..., None]
    first, last = array.shape[1] in CHANNEL_COUNTS, array.shape[3] in CHANNEL_COUNTS
    if first == last:
        raise InputError(
            f"cannot tell where the channels of {name} are in {list(array.shape)}: "
            "exactly one of the second and last axes must have length 1, 3 or 4"
        )
    return array if last else array.transpose(0, 2, 3, 1)


def _top(array: np.ndarray, name: str) -> int:
    """Return the value that stands for white."""
    if array.dtype == np.uint8:
        return 255
    low, high = float(array.min()), float(array.max())
    # Resizing overshoots the range a little. Standardised pixels go well below it.
    if low < -0.25 or high > 255.5:
        raise InputError(f"{name} must lie in 0..1 or 0..255, not {low:g}..{high:g}")
    return 1 if high <= 1.25 else 255


def _as_bytes(pixels: np.ndarray, top: int) -> np.ndarray:
    if pixels.dtype != np.uint8:
        pixels = np.rint(pixels * np.float32(255 / top)).clip(0, 255).astype(np.uint8)
    if pixels.shape[3] == 4:  # What shows through is white, as in a viewer.
        opacity = pixels[..., 3:] / np.float32(255)
        pixels = np.rint(pixels[..., :3] * opacity + 255 * (1 - opacity)).astype(np.uint8)
    return pixels


def read_arrays(path: Path) -> tuple[list[str], Samples, Samples | None]:
    """Return the classes, training and test samples of ``x_train``, ``y_train`` and so on."""
    arrays = _mapped(path) if path.is_dir() else _unpacked(path)
    wanted = {"x_train", "y_train"}
    if arrays.keys() & {"x_test", "y_test"}:
        wanted |= {"x_test", "y_test"}
    if missing := sorted(wanted - arrays.keys()):
        held = ", ".join(arrays) or "no array"
        raise InputError(f"{path} lacks {' and '.join(missing)}; it holds {held}")

    classes = class_names(_label_names(arrays["y_train"], "y_train"))

    def samples(part: str) -> Samples:
        labels = encode_labels(_label_names(arrays[f"y_{part}"], f"y_{part}"), classes)
        return Samples.numbered(as_inputs(arrays[f"x_{part}"], f"x_{part}"), labels)

    train, test = samples("train"), samples("test") if "x_test" in wanted else None
    if test and test.inputs.shape[1:] != train.inputs.shape[1:]:
        raise InputError(f"x_train and x_test in {path} hold inputs of different shapes")
    if test and (test.labels == UNLABELED).any():
        raise InputError(f"y_test in {path} has rows with no label")
    return classes, train, test


def _mapped(folder: Path) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for file in sorted(folder.glob("[xy]_*.npy")):
        try:
            arrays[file.stem] = np.lib.format.open_memmap(file, "r")
        except (ValueError, EOFError) as error:
            raise InputError(f"cannot read {file} as a plain array: {error}") from error
    return arrays


def _unpacked(path: Path) -> dict[str, np.ndarray]:
    if path.suffix == ".npy":
        raise InputError(f"{path} is one array: name the folder of x_train.npy and y_train.npy")
    with path.open("rb") as file:
        try:
            return dict(np.lib.npyio.NpzFile(file))
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"cannot read {path} as an .npz of plain arrays: {error}") from error


def _label_names(labels: np.ndarray, name: str) -> list[str]:
    """Return each label as text, empty for unlabeled."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"{name} must hold one label a row, not shape {list(labels.shape)}")
    if labels.dtype.kind == "f":
        labels = np.where(np.isnan(labels), UNLABELED, labels)
        if (labels != labels.round()).any():
            raise InputError(f"{name} holds fractions, but labels are whole numbers or text")
        labels = labels.astype(np.int64)
    values, codes = np.unique(labels, return_inverse=True)
    names = ["" if means_no_label(text) else text for text in values.astype(str).tolist()]
    return [names[code] for code in codes.tolist()]
