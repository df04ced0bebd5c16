"""What a run returns: an embedder and labeled references, classifying by 1-NN."""

import pickle
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ssl_siamese.data.arrays import as_inputs
from ssl_siamese.errors import InputError
from ssl_siamese.labeling.search import class_distances
from ssl_siamese.models.blueprint import Blueprint
from ssl_siamese.models.embedder import Embedder
from ssl_siamese.storage import write_tensors

FORMAT_VERSION = 1


@dataclass
class Classifier:
    """Labels an image as its nearest reference is labeled.

    Attributes:
        classes: The names, in the order of the labels.
        input_shape: ``[channels, height, width]``, or ``[features]``.
        references: ``[r, dimensions]``, the embeddings of the given and pseudo-labeled images.
        reference_labels: ``[r]``.
        temperature: Divides the distances to the classes, to make probabilities of them.
    """

    classes: list[str]
    input_shape: list[int]
    embedder: Embedder
    references: Tensor
    reference_labels: Tensor
    temperature: float = 0.1

    def predict(self, images: ArrayLike) -> list[str]:
        """Return a class name for each image of an array."""
        labels = self.distances(self.embed(images)).argmin(dim=1)
        return [self.classes[label] for label in labels.tolist()]

    def embed(self, images: ArrayLike) -> Tensor:
        """Return ``[n, dimensions]`` for an array of images."""
        inputs = as_inputs(images)
        if list(inputs.shape[1:]) != self.input_shape:
            raise InputError(
                f"the model takes inputs of shape {self.input_shape}, not {list(inputs.shape[1:])}"
            )
        return self.embedder.embed(inputs, exact=True)

    def distances(self, embeddings: Tensor, itself: Tensor | None = None) -> Tensor:
        """Return ``[n, classes]``: how far each class's nearest reference is."""
        return class_distances(
            embeddings, self.references, self.reference_labels, len(self.classes), itself
        )

    def probabilities(self, distances: Tensor) -> Tensor:
        return torch.softmax(-distances / self.temperature, dim=1)


def save_model(path: Path, classifier: Classifier, network: Blueprint) -> None:
    embedder = classifier.embedder
    content = {
        "format_version": FORMAT_VERSION,
        "classes": classifier.classes,
        "input_shape": classifier.input_shape,
        "network": asdict(network),
        "unit_length": embedder.unit_length,
        "weights": {name: value.cpu() for name, value in embedder.state_dict().items()},
        "references": classifier.references.cpu(),
        "reference_labels": classifier.reference_labels.cpu(),
        "temperature": classifier.temperature,
    }
    write_tensors(path, content)


def load_model(path: str | Path, device: str | torch.device = "cpu") -> Classifier:
    """Open a run's ``model.pt``."""
    content = _read(Path(path))
    shape = content["input_shape"]
    with torch.random.fork_rng(devices=[]):
        network = Blueprint(**content["network"])(shape)
    embedder = Embedder(network, shape[0], content["unit_length"])
    embedder.load_state_dict(content["weights"])
    return Classifier(
        content["classes"],
        shape,
        embedder.to(device).eval(),
        content["references"].to(device),
        content["reference_labels"].to(device),
        content["temperature"],
    )


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            content = torch.load(file, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError) as error:
            raise InputError(f"{path} is not an ssl-siamese model, or is damaged") from error
    if not isinstance(content, dict) or not {"format_version", "classes"} <= content.keys():
        raise InputError(f"{path} is not an ssl-siamese model")
    if content["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} is from a newer ssl-siamese: upgrade to open it")
    return content
