import signal
from dataclasses import replace

import pytest
import torch

from ssl_siamese.cli.main import main
from ssl_siamese.data import Digits
from ssl_siamese.labeling import NearestNeighbor, TopPercent
from ssl_siamese.models.blueprint import Blueprint
from ssl_siamese.training.recipe import Recipe, Training


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test writes into the checkout or the user's cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def corpus():
    return Digits(n_labeled=30, n_train=200, n_test=60).load(seed=100)


@pytest.fixture
def recipe():
    """Make a recipe of a few steps, with any part changed."""
    quick = Recipe(
        network=Blueprint("ssl_siamese.models.SmallNet"),
        labeler=NearestNeighbor(),
        selector=TopPercent(20),
        meta_iterations=2,
        training=Training(steps=4, batch_size=40),
    )
    return lambda **changes: replace(quick, **changes)


@pytest.fixture(scope="session")
def quick():
    """Overrides for a run of a second."""
    return [
        "dataset.n_train=200",
        "dataset.n_test=40",
        "meta_iterations=2",
        "training.steps=4",
        "training.batch_size=40",
        "device=cpu",
    ]


@pytest.fixture
def cli(capsys):
    """Run a command in this process, and return its status, output and errors."""

    def run(*arguments):
        handler = signal.getsignal(signal.SIGTERM)
        try:
            status = main([str(argument) for argument in arguments])
        finally:
            signal.signal(signal.SIGTERM, handler)
        return status, *capsys.readouterr()

    return run
