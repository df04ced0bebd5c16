"""What a run returns: an embedder, and the labeled points that it classifies by."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ssl_siamese.data.encoding import Encoder, Pixels, encode_all
from ssl_siamese.data.model_inputs import as_batch
from ssl_siamese.errors import InputError
from ssl_siamese.labeling.memory import Memory
from ssl_siamese.labeling.search import class_distances
from ssl_siamese.models.backbone import Backbone
from ssl_siamese.models.embedder import Embedder

# Far beside any logit, and near enough for float32.
FAR = 1e4


@dataclass
class Classifier:
    """Labels an image as its nearest reference is labeled.

    Attributes:
        classes: The names, in the order of the labels.
        input_shape: ``[channels, height, width]``, or ``[features]``.
        references: ``[r, dimensions]``, the embeddings of given and pseudo-labeled images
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

    @classmethod
    def of_logits(cls, classes: list[str], shape: list[int], embedder: Embedder) -> "Classifier":
        """From far along its own axis, a class is nearer by its logit, which gives the softmax."""
        axes = torch.eye(len(classes), device=embedder.offset.device)
        return cls(classes, shape, embedder, FAR * axes, axes.argmax(dim=1), temperature=1)

    def predict(self, images: Any) -> list[str]:
        """Return a class name for each image: of one or many paths, PIL images or arrays."""
        return [self.classes[label] for label in self.predict_proba(images).argmax(axis=1)]

    def predict_proba(self, images: Any) -> np.ndarray:
        """Return ``[n, classes]``."""
        return self.classify(self.inputs(images))[1].numpy()

    def embed(self, images: Any) -> Tensor:
        """Return ``[n, dimensions]``."""
        return self.embedder.embed(self.inputs(images), exact=True)

    def to(self, device: str | torch.device) -> "Classifier":
        if isinstance(self.encoder, Backbone):
            self.encoder.to(device)
        return replace(
            self,
            embedder=self.embedder.to(device),
            references=self.references.to(device),
            reference_labels=self.reference_labels.to(device),
        )

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds its tensors on the CPU, so that it opens anywhere."""
        tensors = {key: value.cpu() for key, value in vars(self).items() if torch.is_tensor(value)}
        more = {"embedder": copy.deepcopy(self.embedder).cpu(), "device": self.references.device}
        return vars(self) | tensors | more

    def __setstate__(self, state: dict[str, Any]) -> None:
        device = state.pop("device", None)
        vars(self).update(state)
        if device and device.type == "cuda" and device.index < torch.cuda.device_count():
            vars(self).update(vars(self.to(device)))

    def classify(self, inputs: Tensor, exact: bool = True) -> tuple[Tensor, Tensor]:
        """Return the embeddings of ``inputs``, and float64 probabilities ``[n, classes]``."""
        embeddings = self.embedder.embed(inputs, exact=exact)
        probabilities = self.probabilities(self.distances(embeddings).cpu().double())
        if self.memory:
            probabilities = self.memory.answer(inputs, probabilities)
        return embeddings.cpu(), probabilities

    def inputs(self, images: Any) -> Tensor:
        """Return what the network takes."""
        inputs = as_batch(images, [] if isinstance(self.encoder, Backbone) else self.input_shape)
        if isinstance(inputs, list) or (
            inputs.ndim == 4 and (self.encoder or list(inputs.shape[1:]) != self.input_shape)
        ):
            inputs = encode_all(list(inputs), self.picture_encoder())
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
