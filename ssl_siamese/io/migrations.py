"""Lift what an earlier release stored to today's form, as it is opened.

Nothing else knows what a format version held. This imports no torch.
"""

import json
import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

Content = dict[str, Any]

# What is written today. The other JSON files have only gained keys.
JOB_VERSION, MODEL_VERSION, STATE_VERSION, RESULT_VERSION = 5, 5, 2, 1

# A pickle names each class by its module. These are within the package.
MOVED_MODULES = {
    "data": "datasets",
    "data.encoding": "images.encoding",
    "data.images.encoding": "images.encoding",
    "data.images.reading": "images.reading",
    "labeling.memory": "labeling.outliers",
    "labeling.nearest": "labeling.knn",
    "labeling.novelty": "labeling.outliers",
    "methods.unlabeled_losses": "selftrain.steps",
    "models.backbone": "models.backbones.backbone",
    "models.head": "models.networks.linear",
    "models.modern": "models.networks.resnet9",
    "models.timm_net": "models.networks.timm_net",
}
MOVED_CLASSES = {
    "data.Augmentation": "images.Augmentation",
    "data.Folder": "folder.Folder",
    "labeling.memory.Memory": "labeling.outliers.MemoryBank",
    "models.backbone._PooledFeatures": "models.backbones.pooled.PooledFeatures",
    "models.modern.FastNet": "models.networks.fast_net.FastNet",
    "models.modern.WideResNet": "models.networks.wide_resnet.WideResNet",
    "models.modern._GridMeans": "models.networks.layers.GridMeans",
    "models.modern._Residual": "models.networks.wide_resnet._Residual",
    "training.PseudoLabels": "settings.PseudoLabels",
    "training.Training": "settings.Training",
}
# An object that was pickled before one of these attributes behaved as with this value.
ABSENT_ATTRIBUTES: dict[str, Content] = {
    "Backbone": {"tiles": False, "view": "centre"},
    "Embedder": {"own_forward": False, "ends_in_logits": False},
    "SiameseClassifier": dict.fromkeys(["loss", "optimizer", "logger", "callbacks", "trainer"]),
}
# A job from before one of these keys ran with this value, whatever today's default.
ABSENT_SETTINGS = {
    "augmentation.invert": False,
    "augmentation.operations": 0,
    "model.whiten": False,
    "picture_scale": "each",
    "pseudo_labels.confidence": "labeler",
    "pseudo_labels.hold_shares": False,
    "pseudo_labels.patch_power": 0.5,
    "pseudo_labels.patterns": 32,
    "training.all_labels_fit": None,
    "training.average": 0,
    "view": "centre",
}
# Spread took these of LLGC's keys, and always behaves as it did with these values.
SPREAD_HAD = {"labeler.init": "zeros", "labeler.confidence": "share", "labeler.balance": 0}
VERSION_3_HAD = {
    "dataset": "arrays cifar10 digits fashion_mnist folder mnist svhn torch",
    "recipe": "fine_tune fixmatch paper standard strong transfer",
}
# An option that some recipe had, and the one that it has now.
REPLACED_OPTIONS = {("labeler", "llgc"): "spread", ("model", "fast"): "resnet9"}


def current_path(target: str) -> str:
    """Return today's import path of a class."""
    if not (found := re.fullmatch(r"ssl_siamese\.(.+)[.:](\w+)", target)):
        return target
    module, name = found.groups()
    in_new_module = f"{MOVED_MODULES[module]}.{name}" if module in MOVED_MODULES else None
    moved = MOVED_CLASSES.get(f"{module}.{name}", in_new_module)
    return f"ssl_siamese.{moved}" if moved else target


def let_pickles_find_moved_classes() -> None:
    """``pickle.load`` has no hook, but it looks in ``sys.modules`` first."""

    def find(module: str, name: str) -> Any:
        if name.startswith("__"):  # Libraries look through all modules for these.
            raise AttributeError(name)
        module, _, name = current_path(f"{module}.{name}").rpartition(".")
        return getattr(import_module(module), name)

    for module in (f"ssl_siamese.{name}" for name in MOVED_MODULES):
        vars(sys.modules.setdefault(module, ModuleType(module)))["__getattr__"] = partial(
            find, module
        )


def lift_attributes(kind: str, state: Content) -> Content:
    return ABSENT_ATTRIBUTES[kind] | state


def lift_job(job: Content, defaults_for: Callable[[Content], Content]) -> Content:
    """``defaults_for`` gives today's dotted defaults for the job's options."""
    version = job["format_version"]
    settings = job["settings"]
    defaults = defaults_for(job["choices"])
    if version == 1:  # It recorded these sections, and did not read them.
        unread = ("trainer", "logger", "callbacks", "loss", "optimizer")
        settings = {key: settings[key] for key in settings if key.partition(".")[0] not in unread}
        if settings.get("backbone") and not settings.get("fine_tune"):
            settings["tiles"] = False
    # Version 3 took what a user's own option inherits for the user's choice.
    is_shipped = all(
        job["choices"].get(key) in names.split() for key, names in VERSION_3_HAD.items()
    )
    if version < 3 or (version == 3 and not is_shipped):
        job["chosen"] = job["typed"]
    settings = {k: current_path(v) if k.endswith("._target_") else v for k, v in settings.items()}
    if version < 4:
        settings.pop("training.pool_share", None)
        is_spread = str(settings.get("labeler._target_")).endswith(".Spread")
        settings = dict(i for i in settings.items() if not (is_spread and i in SPREAD_HAD.items()))
        # The method transfer was found by its parts.
        was_transfer = is_spread and str(settings.get("model._target_")).endswith(".LinearHead")
        if settings.get("training.method", "triplet") == "triplet":
            is_transfer = was_transfer or defaults["training.method"] == "transfer"
            settings["training.method"] = "transfer" if is_transfer else "triplet"
    if job["choices"].get("recipe") == "strong" and "training.method" not in job["chosen"]:
        settings["training.method"] = "triplet"  # With a linear head it was called transfer.
    absent = {key: value for key, value in ABSENT_SETTINGS.items() if key in defaults}
    if not settings.get("backbone"):  # Or old and new runs from scratch would be told apart by it.
        del absent["view"]
    return job | {"settings": absent | settings, "format_version": JOB_VERSION}


def former_options(stored: Mapping[str, Any], today: Mapping[str, Any]) -> dict[str, str]:
    """Return the options that a job took, of those groups in which it would now take another."""
    return {
        group: option
        for group, option in stored.items()
        # A part of the user's own got the arguments of the recipe's option.
        if option and today.get(group, option) in (REPLACED_OPTIONS.get((group, option)), None)
    }


def lift_result(result: Content, settings: Mapping[str, Any]) -> Content:
    return {"pretrained": bool(settings.get("backbone"))} | result


def lift_review(review: Content) -> Content:
    """Outliers had another name."""
    return json.loads(json.dumps(review), object_hook=_with_outliers)


def _with_outliers(content: Content) -> Content:
    names = {"stranger": "outlier", "strangers": "outliers", "tells_strangers": "tells_outliers"}
    return {names.get(key, key): value for key, value in content.items()}


def lift_state(state: Content) -> Content:
    steps = sum(entry["steps"] for entry in state["history"]) + state["step"]
    return {"global_step": steps} | state


def lift_encoder(saved: Content) -> Content:
    absent = {"tiles": False, "mean_pooled": False, "precision": None, "least_side": 0}
    return absent | {"reading": None, "view": "centre", "first_patch": 1} | saved


def lift_model(model: Content) -> Content:
    model = (
        {"own_forward": False}
        | dict.fromkeys(["memory", "examples", "known", "thresholds"])
        | model
    )
    if model["network"]:
        model["network"]["target"] = current_path(model["network"]["target"])
    if model["format_version"] == 3:  # Its logits had a far reference on each axis.
        model |= {key: model[key][:0] for key in ("references", "reference_labels")}
    return model | {"encoder": model["encoder"] and lift_encoder(model["encoder"])}
