"""``model.pt``: tensors and plain values, from which only known networks are built."""

import shlex
from collections.abc import Collection
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ssl_siamese.data.encoding import Pixels
from ssl_siamese.errors import InputError
from ssl_siamese.labeling.memory import Memory
from ssl_siamese.models.backbone import Backbone
from ssl_siamese.models.blueprint import Blueprint
from ssl_siamese.models.classifier import Classifier
from ssl_siamese.models.embedder import Embedder
from ssl_siamese.models.head import LinearHead
from ssl_siamese.models.modern import FastNet, ResNet9, WideResNet
from ssl_siamese.models.networks import CifarNet, SmallNet
from ssl_siamese.models.timm_net import TimmNet
from ssl_siamese.storage import read_tensors, write_tensors

# Version 2 adds the memory, and these to the encoder. Version 3 adds a layer of logits.
# A model has the lowest version that holds it.
FORMAT_VERSION, NEW_KEYS = 3, ("tiles", "mean_pooled", "least_side")
# By whole names: a prefix would let in all that these modules import.
OWN_NETWORKS = {
    f"{module}{separator}{network.__name__}"
    for network in (CifarNet, FastNet, LinearHead, ResNet9, SmallNet, TimmNet, WideResNet)
    for module in ("ssl_siamese.models", network.__module__)
    for separator in ".:"
}
REMEDY = "copy it again. In its run's folder, delete it and repeat the run's command"


def save_model(path: Path, classifier: Classifier, network: Blueprint | None) -> None:
    """Write ``model.pt``. With no ``network``, the network is the encoder's backbone."""
    embedder, encoder = classifier.embedder, classifier.encoder and classifier.encoder.saved()
    is_new = classifier.memory or (encoder and any(map(encoder.get, NEW_KEYS)))
    content = {
        "format_version": 3 if embedder.ends_in_logits else 2 if is_new else 1,
        "classes": classifier.classes,
        "input_shape": classifier.input_shape,
        "encoder": encoder,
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


def load_model(
    path: str | Path, device: str | torch.device = "cpu", allow: str | Collection[str] = ()
) -> Classifier:
    """Open a run's ``model.pt``.

    Args:
        allow: The import paths of networks from outside the package that it may import and run.
    """
    allowed = OWN_NETWORKS | ({allow} if isinstance(allow, str) else set(allow))
    content = read_tensors(Path(path), REMEDY, "an ssl-siamese model")
    if not content.keys() & {"classes", "references"}:
        raise InputError(f"{path} is not an ssl-siamese model")
    try:
        if content["format_version"] > FORMAT_VERSION:
            raise InputError("it is from a newer ssl-siamese: upgrade to open it")
        if content["network"] and (name := content["network"]["target"]) not in allowed:
            raise InputError(
                f"its network, {name!r}, is code from outside ssl-siamese. If you trust it, add "
                f"--allow {shlex.quote(name)} to the command, or allow=[{name!r}] to load_model"
            )
        classifier = _build(content)
    except InputError as error:
        raise InputError(f"cannot open {path}: {error}") from error
    except (LookupError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise InputError(f"{path} is damaged ({cause}): {REMEDY}") from error
    return classifier.to(device)


def _build(content: dict[str, Any]) -> Classifier:
    shape, saved = content["input_shape"], content["encoder"]
    encoder: Any = None
    if saved and "pixels" in saved:
        encoder = replace(Pixels(*shape), least_side=saved.get("least_side", 0))
    elif saved:
        encoder = Backbone.from_saved(saved)
    with torch.random.fork_rng(devices=[]):
        build = Blueprint(**content["network"]) if content["network"] else encoder.new_network
        network = build(shape)
    embedder = Embedder(network, shape[0], content["unit_length"], content["mirror"])
    embedder.own_forward = content.get("own_forward", False)
    if (logits := content["weights"].get("logits.weight")) is not None:
        embedder.end_in(nn.utils.skip_init(nn.Linear, *logits.T.shape))
    embedder.load_state_dict(content["weights"])
    references, labels = content["references"], content["reference_labels"]
    if any(weight.isnan().any() for weight in (references, *embedder.parameters())):
        raise ValueError("it holds NaN")
    if len(labels) != len(references) or labels.max() >= len(content["classes"]):
        raise ValueError("its references do not fit its classes")
    memory = content["memory"] if content["format_version"] > 1 else None
    return Classifier(
        content["classes"],
        shape,
        embedder.eval(),
        references,
        labels,
        content["temperature"],
        encoder,
        Memory(**memory) if memory else None,
    )
