"""Error against compute on CIFAR-10: ``strong`` beside FixMatch."""

from benchmarks.pages.accuracy import error, runs, tflop
from benchmarks.pages.cells import Table


def errors() -> Table:
    yield ["Row", "Error", "Seeds", "TFLOP"]
    for size in ("_small", ""):
        for row in (
            f"cifar10_plain/strong{size}",
            f"cifar10/strong{size}",
            f"cifar10/fixmatch{size}",
        ):
            if runs(row):
                yield [f"`{row}`", error(row), str(len(runs(row))), tflop(row)]
