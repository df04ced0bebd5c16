"""Turn settings into the library's objects, whose constructors check them."""

from functools import partial
from typing import Any, NamedTuple

import torch
from hydra.utils import instantiate

from ssl_siamese.data.sources.source import Source
from ssl_siamese.engine.recipe import Recipe
from ssl_siamese.engine.trainer import TrainerOptions
from ssl_siamese.errors import InputError, require_integer, require_number
from ssl_siamese.methods.unlabeled_losses.building import new_unlabeled_loss
from ssl_siamese.models.blueprint import Blueprint


class Plan(NamedTuple):
    recipe: Recipe
    source: Source
    options: TrainerOptions
    device: torch.device


def build_plan(settings: dict[str, Any]) -> Plan:
    """Check every setting of a job, without reading any data or opening a logger."""
    require_integer("seed", settings["seed"], at_least=0)
    require_integer("jobs_per_gpu", settings["jobs_per_gpu"])
    require_number("save_seconds", settings["save_seconds"], at_least=0)
    require_number("min_confidence", settings["min_confidence"], at_least=0, at_most=1)
    build_part("logger", settings.get("logger"), _partial_=True)
    callbacks = _section(settings, "callbacks").items()
    options = TrainerOptions(
        build(_section(settings, "trainer")),
        callbacks=[build_part(f"callbacks.{name}", node) for name, node in callbacks if node],
    )
    source = build_source(settings["dataset"])
    return Plan(build_recipe(settings), source, options, options.device(settings["device"]))


def build(node: dict[str, Any], **more: Any) -> Any:
    return instantiate(node, _convert_="all", **more)


def build_part(key: str, node: Any, **more: Any) -> Any:
    """Build a part that may be left out."""
    if node and not (isinstance(node, dict) and node.get("_target_")):
        raise InputError(f"{key} needs a {key}._target_, the import path of a class")
    return build(node, **more) if node else None


def build_source(node: dict[str, Any]) -> Source:
    # A torch Dataset may read or download much when it is made, so that waits for the run.
    later = {key: part for key, part in node.items() if key in ("train", "test")}
    makers = {k: partial(build_part, f"dataset.{k}", part) for k, part in later.items() if part}
    try:
        return build({key: node[key] for key in node if key not in later}, _partial_=True)(**makers)
    except TypeError as error:
        raise InputError(f"dataset: {error}") from error


def build_recipe(settings: dict[str, Any]) -> Recipe:
    arguments = dict(settings["model"])
    with torch.random.fork_rng(devices=[]):  # A loss may have weights of its own.
        torch.manual_seed(settings["seed"])
        loss = build_part("loss", settings["loss"])
        unlabeled_loss = build_part(
            "unlabeled_loss", settings.get("unlabeled_loss"), _partial_=True
        )
        if unlabeled_loss:  # To refuse its arguments before any data is read.
            new_unlabeled_loss(unlabeled_loss, n_classes=10, n_images=100, steps=100)
    return Recipe(
        network=Blueprint(arguments.pop("_target_"), arguments),
        loss=loss,
        unlabeled_loss=unlabeled_loss,
        optimizer=build_part("optimizer", settings["optimizer"], _partial_=True),
        labeler=build(settings["labeler"]),
        selector=build(settings["selector"]),
        meta_iterations=settings["meta_iterations"],
        training=build(settings["training"]),
        pseudo_labels=build(settings["pseudo_labels"]),
        augmentation=build(settings["augmentation"]),
        classify_by=settings["classify_by"],
        budget=settings["budget"],
        backbone=None if settings["backbone"] is None else str(settings["backbone"]),
        backbone_precision=settings["backbone_precision"],
        fine_tune=settings["fine_tune"],
        tiles=settings["tiles"],
        picture_scale=settings["picture_scale"],
        folds=settings["folds"],
    )


def _section(settings: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(settings[key] or {}, dict):
        raise InputError(f"{key} takes keys, as in {key}.NAME=VALUE, not {settings[key]!r}")
    return settings[key] or {}
