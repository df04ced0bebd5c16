"""A fit's optimizer, and its learning rate at each step."""

import inspect
import math
from collections.abc import Iterable

from torch import nn
from torch.optim import AdamW, Optimizer

from ssl_siamese.errors import InputError
from ssl_siamese.training.datamodule import Fit
from ssl_siamese.training.muon import Muon
from ssl_siamese.training.recipe import NewOptimizer
from ssl_siamese.training.settings import Training

WARM_UP_SHARE = 0.05


def new_optimizer(
    weights: Iterable[nn.Parameter], make: NewOptimizer | None, settings: Training, fused: bool
) -> Optimizer:
    """Call ``make`` with the settings' rate and decay, unless it is a partial that has its own."""
    arguments = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
    if make is None:
        return (Muon if settings.optimizer == "muon" else AdamW)(weights, **arguments, fused=fused)  # type: ignore[arg-type]
    accepted, bound = inspect.signature(make).parameters, getattr(make, "keywords", {})
    if settings.weight_decay and "weight_decay" not in accepted:
        raise InputError("the optimizer takes no weight_decay: set training.weight_decay=0")
    try:
        return make(weights, **{k: v for k, v in arguments.items() if k in accepted.keys() - bound})
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot make the optimizer: {error}") from error


def learning_rate(first_peak: float, settings: Training, fit: Fit, step: int) -> float:
    peak = (fit.number and settings.later_learning_rate) or first_peak
    if settings.schedule == "constant":
        return peak
    warm_up = min(1, (step + 1) / (WARM_UP_SHARE * fit.steps))
    return peak * warm_up * (1 + math.cos(math.pi * step / fit.steps)) / 2
