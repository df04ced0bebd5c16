"""Whole runs of the command line, from the import of torch to the report."""

import io
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

from ssl_siamese.cli.main import main
from ssl_siamese.storage import read_json


def standard(count: int = 60_000, *overrides: str) -> tuple[float, float]:
    started = time.perf_counter()
    data = ["dataset=mnist", f"dataset.path={count}.npz", "dataset.n_labeled=all", "device=cpu"]
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        main(["train", *data, *overrides, f"hydra.run.dir={folder}"])
        return time.perf_counter() - started, read_json(Path(folder, "result.json"))["test_error"]


def short(count: int) -> tuple[float, float]:
    """The first meta-iterations have the largest pool, and LLGC is the labeler that could lag."""
    return standard(count, "labeler=llgc", "meta_iterations=3")
