"""Where images come from, and how they become batches."""

from ssl_siamese.data.augment.augmentation import Augmentation
from ssl_siamese.data.sources.datasets import Arrays, Benchmark, Digits, TorchDataset
from ssl_siamese.data.sources.folder import Folder

__all__ = ["Arrays", "Augmentation", "Benchmark", "Digits", "Folder", "TorchDataset"]
