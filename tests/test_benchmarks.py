import importlib
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.slow
def test_every_benchmark_finds_what_it_imports():
    files = [file.relative_to(CHECKOUT) for file in CHECKOUT.glob("benchmarks/**/*.py")]
    modules = [importlib.import_module(".".join(file.with_suffix("").parts)) for file in files]
    assert "benchmarks.gpu" in [module.__name__ for module in modules]
