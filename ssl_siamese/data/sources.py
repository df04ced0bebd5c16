"""The data sets that come as arrays."""

from dataclasses import dataclass
from pathlib import Path

import torch

from ssl_siamese.data.arrays import as_inputs, read_npz
from ssl_siamese.data.corpus import Samples
from ssl_siamese.data.downloads import BENCHMARKS, fetch
from ssl_siamese.data.source import Source
from ssl_siamese.errors import require_choice

DIGIT_NAMES = [str(digit) for digit in range(10)]


@dataclass(frozen=True, kw_only=True)
class Digits(Source):
    """The 1,797 digits of 8×8 pixels that scikit-learn ships. Every fourth is a test image."""

    path: str | None = None

    def read(self) -> tuple[list[str], Samples, Samples | None]:
        if self.path is not None:
            return read_npz(Path(self.path).expanduser())
        from sklearn.datasets import load_digits  # Slow to import, and only needed here.

        digits = load_digits()
        inputs, labels = as_inputs(digits.images / 16), torch.from_numpy(digits.target).long()
        test = torch.arange(len(labels)) % 4 == 3
        return (
            DIGIT_NAMES,
            Samples.numbered(inputs[~test], labels[~test]),
            Samples.numbered(inputs[test], labels[test]),
        )


@dataclass(frozen=True, kw_only=True)
class Arrays(Source):
    """An ``.npz`` of ``x_train``, ``y_train`` and, if there is a test set, its two arrays."""

    path: str

    def read(self) -> tuple[list[str], Samples, Samples | None]:
        return read_npz(Path(self.path).expanduser())


@dataclass(frozen=True, kw_only=True)
class Benchmark(Source):
    """One of the paper's data sets: torchvision's copy in ``data_dir``, or an ``.npz``."""

    name: str
    data_dir: str
    path: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("dataset.name", self.name, *BENCHMARKS)

    def read(self) -> tuple[list[str], Samples, Samples | None]:
        if self.path is not None:
            return read_npz(Path(self.path).expanduser())
        train, test = (
            Samples.numbered(as_inputs(images), torch.as_tensor(labels).long())
            for images, labels in fetch(self.name, Path(self.data_dir).expanduser())
        )
        return DIGIT_NAMES, train, test
