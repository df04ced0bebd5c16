"""Turn settings into the library's objects, whose constructors check them."""

from typing import Any, NamedTuple

import torch
from hydra.utils import instantiate

from ssl_siamese.data.source import Source
from ssl_siamese.errors import require_integer, require_number
from ssl_siamese.hardware import pick_device
from ssl_siamese.models.blueprint import Blueprint
from ssl_siamese.training.recipe import Recipe


class Plan(NamedTuple):
    recipe: Recipe
    source: Source
    device: torch.device


def build_plan(settings: dict[str, Any]) -> Plan:
    """Check every setting of a job, without reading any data."""
    require_integer("seed", settings["seed"], at_least=0)
    require_integer("jobs_per_gpu", settings["jobs_per_gpu"])
    require_number("save_seconds", settings["save_seconds"], at_least=0)
    require_number("min_confidence", settings["min_confidence"], at_least=0, at_most=1)
    return Plan(build_recipe(settings), build(settings["dataset"]), pick_device(settings["device"]))


def build(node: dict[str, Any]) -> Any:
    return instantiate(node, _convert_="all")


def build_recipe(settings: dict[str, Any]) -> Recipe:
    arguments = dict(settings["model"])
    return Recipe(
        network=Blueprint(arguments.pop("_target_"), arguments),
        labeler=build(settings["labeler"]),
        selector=build(settings["selector"]),
        meta_iterations=settings["meta_iterations"],
        training=build(settings["training"]),
        pseudo_labels=build(settings["pseudo_labels"]),
        augmentation=build(settings["augmentation"]),
        classify_by=settings["classify_by"],
        budget=settings["budget"],
        backbone=None if settings["backbone"] is None else str(settings["backbone"]),
        fine_tune=settings["fine_tune"],
        folds=settings["folds"],
    )
