"""Where images come from, and how they become batches."""

from ssl_siamese.data.augmentation import Augmentation
from ssl_siamese.data.folder import Folder
from ssl_siamese.data.sources import Arrays, Benchmark, Digits, TorchDataset

__all__ = ["Arrays", "Augmentation", "Benchmark", "Digits", "Folder", "TorchDataset"]
