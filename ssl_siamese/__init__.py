"""Semi-supervised image classification with a triplet embedding and pseudo-labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ssl_siamese.io.migrations import let_pickles_find_moved_classes

if TYPE_CHECKING:
    from ssl_siamese.engine.callback import PseudoLabelCallback
    from ssl_siamese.engine.datamodule import SplitDataModule
    from ssl_siamese.engine.module import TripletModule
    from ssl_siamese.estimator import SiameseClassifier
    from ssl_siamese.labeling import LLGC, NearestNeighbor, Spread
    from ssl_siamese.models import BatchAllTripletLoss, load_model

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
    "PseudoLabelCallback": "engine.callback",
    "SiameseClassifier": "estimator",
    "SplitDataModule": "engine.datamodule",
    "Spread": "labeling",
    "TripletModule": "engine.module",
    "load_model": "models",
}

let_pickles_find_moved_classes()


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `ssl-siamese --help` should not pay.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
