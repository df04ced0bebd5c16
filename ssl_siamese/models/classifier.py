"""What a run returns: an embedder, and the labeled points that it classifies by."""

import pickle
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import Dataset

from ssl_siamese.data.encoding import Encoder, Pixels, encode_all
from ssl_siamese.data.in_memory import as_samples
from ssl_siamese.errors import InputError
from ssl_siamese.labeling.memory import Memory
from ssl_siamese.labeling.search import class_distances
from ssl_siamese.models.backbone import Backbone
from ssl_siamese.models.blueprint import Blueprint
from ssl_siamese.models.embedder import Embedder
from ssl_siamese.storage import write_tensors

# Version 2 adds the memory, and tiles. A model with neither stays at 1.
FORMAT_VERSION = 2


@dataclass
class Classifier:
    """Labels an image as its nearest reference is labeled.

    Attributes:
        classes: The names, in the order of the labels.
        input_shape: ``[channels, height, width]``, or ``[features]``.
        references: ``[r, dimensions]``, the embeddings of the given and pseudo-labeled images
            or, with ``classify_by=mean``, each class's mean of them.
        reference_labels: ``[r]``.
        temperature: Divides the distances to the classes, to make probabilities of them.
        encoder: Makes the inputs from pictures, if they are not the pixels as they come.
        memory: Has a say in the class, and tells inputs of no known class, if the recipe can.
    """

    classes: list[str]
    input_shape: list[int]
    embedder: Embedder
    references: Tensor
    reference_labels: Tensor
    temperature: float = 0.1
    encoder: Encoder | None = None
    memory: Memory | None = None

    def predict(self, images: ArrayLike | Dataset) -> list[str]:
        """Return a class name for each image of an array."""
        labels = self.classify(self.inputs(images))[1].argmax(dim=1)
        return [self.classes[label] for label in labels.tolist()]

    def embed(self, images: ArrayLike | Dataset) -> Tensor:
        """Return ``[n, dimensions]`` for an array of images."""
        return self.embedder.embed(self.inputs(images), exact=True)

    def classify(self, inputs: Tensor, exact: bool = True) -> tuple[Tensor, Tensor]:
        """Return the embeddings of ``inputs``, and float64 probabilities ``[n, classes]``."""
        embeddings = self.embedder.embed(inputs, exact=exact)
        probabilities = self.probabilities(self.distances(embeddings).cpu().double())
        if self.memory:
            probabilities = self.memory.answer(inputs, probabilities)
        return embeddings.cpu(), probabilities

    def inputs(self, images: ArrayLike | Dataset) -> Tensor:
        """Return what the network takes."""
        samples = as_samples(images, "the images")[0]
        inputs = samples.inputs
        if samples.kind == "pictures" or (self.encoder and samples.kind == "pixels"):
            inputs = encode_all(samples.pictures(range(len(samples))), self.picture_encoder())
        if list(inputs.shape[1:]) != self.input_shape:
            raise InputError(
                f"the model takes inputs of shape {self.input_shape}, not {list(inputs.shape[1:])}"
            )
        return inputs

    def picture_encoder(self) -> Encoder:
        if not self.encoder and len(self.input_shape) == 1:
            raise InputError("the model was trained on feature vectors, so it cannot take pictures")
        return self.encoder or Pixels(*self.input_shape)

    def distances(self, embeddings: Tensor, itself: Tensor | None = None) -> Tensor:
        """Return ``[n, classes]``: how far each class's nearest reference is."""
        return class_distances(
            embeddings, self.references, self.reference_labels, len(self.classes), itself
        )

    def probabilities(self, distances: Tensor) -> Tensor:
        return torch.softmax(-distances / self.temperature, dim=1)


def save_model(path: Path, classifier: Classifier, network: Blueprint | None) -> None:
    """Write ``model.pt``. With no ``network``, the network is the encoder's backbone."""
    embedder = classifier.embedder
    needs_version_2 = classifier.memory or (classifier.encoder and classifier.encoder.tiles)
    content = {
        "format_version": FORMAT_VERSION if needs_version_2 else 1,
        "classes": classifier.classes,
        "input_shape": classifier.input_shape,
        "encoder": classifier.encoder and classifier.encoder.saved(),
        "network": network and asdict(network),
        "unit_length": embedder.unit_length,
        "mirror": embedder.mirror,
        "own_forward": embedder.own_forward,
        "weights": {name: value.cpu() for name, value in embedder.state_dict().items()},
        "references": classifier.references.cpu(),
        "reference_labels": classifier.reference_labels.cpu(),
        "temperature": classifier.temperature,
        "memory": classifier.memory and asdict(classifier.memory),
    }
    write_tensors(path, content)


def load_model(path: str | Path, device: str | torch.device = "cpu") -> Classifier:
    """Open a run's ``model.pt``."""
    content = _read(Path(path))
    shape, saved = content["input_shape"], content["encoder"]
    encoder: Any = None
    if saved:
        encoder = Pixels(*shape) if "pixels" in saved else Backbone.from_saved(saved).to(device)
    with torch.random.fork_rng(devices=[]):
        build = Blueprint(**content["network"]) if content["network"] else encoder.new_network
        network = build(shape)
    embedder = Embedder(network, shape[0], content["unit_length"], content["mirror"])
    embedder.own_forward = content.get("own_forward", False)
    embedder.load_state_dict(content["weights"])
    return Classifier(
        content["classes"],
        shape,
        embedder.to(device).eval(),
        content["references"].to(device),
        content["reference_labels"].to(device),
        content["temperature"],
        encoder,
        Memory(**content["memory"]) if content.get("memory") else None,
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
