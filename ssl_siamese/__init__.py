"""Semi-supervised image classification with a triplet embedding and pseudo-labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ssl_siamese.estimator import SiameseClassifier
    from ssl_siamese.labeling import LLGC, NearestNeighbor, Spread
    from ssl_siamese.models import BatchAllTripletLoss, load_model
    from ssl_siamese.training.datamodule import SplitDataModule
    from ssl_siamese.training.module import TripletModule
    from ssl_siamese.training.pseudo_labeling import PseudoLabelCallback

__all__ = [
    "LLGC",
    "BatchAllTripletLoss",
    "NearestNeighbor",
    "PseudoLabelCallback",
    "SiameseClassifier",
    "SplitDataModule",
    "Spread",
    "TripletModule",
    "load_model",
]

_HOMES = {
    "BatchAllTripletLoss": "models",
    "LLGC": "labeling",
    "NearestNeighbor": "labeling",
    "PseudoLabelCallback": "training.pseudo_labeling",
    "SiameseClassifier": "estimator",
    "SplitDataModule": "training.datamodule",
    "Spread": "labeling",
    "TripletModule": "training.module",
    "load_model": "models",
}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `ssl-siamese --help` should not pay.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
