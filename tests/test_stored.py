"""What an earlier release stored still opens. Add a folder for each new format, and edit none."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import torch

from ssl_siamese import load_model
from ssl_siamese.data import Digits

VERSIONS = sorted(Path(__file__).with_name("stored").iterdir())


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def overrides(request):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    return Path("overrides.txt").read_text().split()


def result(folder):
    return json.loads(Path(folder, "result.json").read_text())


def test_a_model_gives_its_logged_error(overrides):
    test = Digits(n_test=50).load(seed=0).test
    guesses = torch.tensor(
        [int(name) for name in load_model("finished/model.pt").predict(test.inputs)]
    )
    error = 100 * (guesses != test.labels).float().mean()
    assert error == pytest.approx(result("finished")["test_error"])


def test_a_finished_run_is_skipped_and_reported(overrides, cli):
    status, output, _ = cli("train", *overrides, "hydra.run.dir=finished")
    assert status == 0 and "Already finished" in output
    (row,) = csv.DictReader(Path("finished/summary.csv").read_text().splitlines())
    assert float(row["test_error_mean"]) == pytest.approx(result("finished")["test_error"])


def test_a_run_that_stopped_inside_a_fit_continues(overrides, cli):
    status, output, _ = cli("train", *overrides, "hydra.run.dir=stopped")
    assert status == 0 and "Continuing from" in output
    first, last = result("stopped")["history"]
    unbroken = result("finished")["history"]
    # Another processor rounds differently.
    assert first == unbroken[0] and last["loss"] == pytest.approx(unbroken[1]["loss"], rel=0.1)
