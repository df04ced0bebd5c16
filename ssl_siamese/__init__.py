"""Semi-supervised image classification with a triplet embedding and pseudo-labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ssl_siamese.estimator import SiameseClassifier
    from ssl_siamese.labeling import LLGC, NearestNeighbor
    from ssl_siamese.models import BatchAllTripletLoss, load_model

__all__ = ["LLGC", "BatchAllTripletLoss", "NearestNeighbor", "SiameseClassifier", "load_model"]

_HOMES = {
    "BatchAllTripletLoss": "models",
    "LLGC": "labeling",
    "NearestNeighbor": "labeling",
    "SiameseClassifier": "estimator",
    "load_model": "models",
}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `ssl-siamese --help` should not pay.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
