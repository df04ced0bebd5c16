"""Error against compute on CIFAR-10: ``strong`` beside FixMatch."""

from statistics import mean

import numpy as np

from benchmarks.pages.accuracy import COST, cost, error, runs, values
from benchmarks.pages.cells import Table
from benchmarks.rows import SCALES

SIZES = {"small": "A fifth", "": "The default", "large": "Five times"}
GOAL = 5


def errors() -> Table:
    yield ["Compute", "Recipe", "Error", *COST, "Images trained on", "TFLOP", "Overrides"]
    for size, title in SIZES.items():
        for number, (method, overrides) in enumerate(SCALES.items()):
            row = _row(method, size)
            counts = [
                f"{mean(values(row, column)):,.0f}" if runs(row) else ""
                for column in ("images", "tflop")
            ]
            more = f"`{overrides[size]}`" if size else ""
            yield [title * (not number), f"`{method}`", error(row), *cost(row), *counts, more]


def estimate() -> Table:
    slope, height = trend("strong")
    tflop = (GOAL / height) ** (1 / slope)
    budget = tflop / mean(values(_row("strong", ""), "tflop"))
    yield ["Estimated", "Twice the compute lowers the error by", f"{GOAL}% would take", "`budget`"]
    yield ["`strong`", f"{1 - 2**slope:.0%}", f"{_rough(tflop / 1000)} PFLOP", _rough(budget)]


def points(method: str) -> np.ndarray:
    """Return ``[2, n]``: the TFLOP and the error at each size that has been run."""
    rows = filter(runs, (_row(method, size) for size in SIZES))
    return np.array([[mean(values(row, key)) for key in ("tflop", "test_error")] for row in rows]).T


def trend(method: str) -> tuple[float, float]:
    """Return the ``slope`` and ``height`` of ``error = height * tflop**slope``."""
    slope, intercept = np.polyfit(*np.log(points(method)), deg=1)
    return slope, np.exp(intercept)


def _row(method: str, size: str) -> str:
    return f"cifar10/{method}_{size}".rstrip("_")


def _rough(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.0f}"
