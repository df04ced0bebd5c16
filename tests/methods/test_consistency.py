"""FixMatch, and our own teacher within a fit."""

import json
import math
from pathlib import Path

import pytest
import torch
from lightning.pytorch import Callback
from torch import nn
from torch.nn.functional import cross_entropy

from ssl_siamese import load_model
from ssl_siamese.config.build import build_recipe
from ssl_siamese.config.compose import shipped_settings
from ssl_siamese.data import Digits
from ssl_siamese.engine.datamodule import Fit
from ssl_siamese.engine.optimizers import learning_rate
from ssl_siamese.engine.pipeline import Pipeline, Saving
from ssl_siamese.engine.trainer import TrainerOptions
from ssl_siamese.methods.average import Average, SurestOfEachClass
from ssl_siamese.methods.consistency import FixMatch
from ssl_siamese.models.blueprint import Blueprint
from ssl_siamese.models.embedder import Embedder
from ssl_siamese.models.networks.resnet9 import Whitening
from ssl_siamese.settings import Training

CPU = torch.device("cpu")


def test_the_loss_is_fixmatchs_algorithm_1():
    (labeled, weak, strong), labels = 2550 * torch.randn(3, 20, 1, 2, 2), torch.arange(20) % 3
    objective = FixMatch(Embedder(nn.Flatten(), 1), None, Training(threshold=0.95), labeled, 3)
    model, terms = objective.embedder, []
    for plain, changed in zip(weak[:, None], strong[:, None], strict=True):
        confidence, guess = model(plain).softmax(dim=1).max(dim=1)
        if confidence >= 0.95:
            terms.append(cross_entropy(model(changed), guess))
    assert 0 < len(terms) < 20
    expected = cross_entropy(model(labeled), labels) + sum(terms) / 20
    torch.testing.assert_close(objective(labeled, labels, weak, strong)[0], expected)


def test_fixmatch_has_its_published_batches_optimizer_and_schedule(corpus):
    recipe = build_recipe(shipped_settings({"recipe": "fixmatch"}))
    _, data, _ = Pipeline(corpus, recipe, 0, CPU).assemble()
    data.draw_for(recipe.training)
    assert [len(part) for part in next(iter(data.train_dataloader()))] == [64, 64, 448, 448]
    last = learning_rate(0.03, recipe.training, Fit(0, 100, 0), 100, 1)
    assert last == pytest.approx(0.03 * math.cos(7 * math.pi / 16))


def test_fixmatch_learns_and_its_model_gives_the_softmax(cli):
    status, output, _ = cli("train", "recipe=fixmatch", "budget=0.3", "hydra.run.dir=run")
    result = json.loads(Path("run/result.json").read_text())
    assert status == 0 and "supervised-only" not in output and result["test_error"] < 50
    model, test = load_model("run/model.pt"), Digits().load(0).test
    probabilities = torch.from_numpy(model.predict_proba(test.inputs)).float()
    torch.testing.assert_close(
        probabilities, model.embed(test.inputs).softmax(1), atol=2e-3, rtol=0
    )
    error = 100 * (probabilities.argmax(dim=1) != test.labels).float().mean()
    assert error == pytest.approx(result["test_error"])


@pytest.mark.parametrize(("labeled", "rates"), [(30, [5 / 6, 3 / 6, 1 / 6]), ("all", [1 / 2])])
def test_a_falling_rate_spans_the_fits_that_the_run_has(recipe, labeled, rates):
    class Halfway(Callback):
        def on_train_batch_start(self, trainer, module, batch, batch_idx):
            if 2 * batch_idx == module.data.fit.steps:
                seen.append(trainer.optimizers[0].param_groups[0]["lr"] / 1e-3)

    seen, corpus = [], Digits(n_labeled=labeled, n_train=200, n_test=0).load(seed=100)
    falling = recipe(training=Training(4, batch_size=20, schedule="falling"))
    Pipeline(corpus, falling, 0, CPU, TrainerOptions(callbacks=[Halfway()])).train()
    assert seen == pytest.approx(rates)


def test_the_average_forgets_at_its_rate():
    student = nn.Linear(1, 1, bias=False).requires_grad_(False)
    average = Average(student, 0.9)
    for step, value in [(0, 1), (1000, 2)]:
        average.follow([student.weight.fill_(value)], step)
    average.hand_over(student.parameters())
    assert student.weight.item() == pytest.approx(1.1)


def test_a_class_with_no_sure_guess_still_gets_its_share():
    sure, unsure = torch.linspace(0.9, 1, 10), torch.linspace(0.45, 0.35, 10)
    first = torch.cat([sure, unsure])
    rows, labels = SurestOfEachClass(2)(torch.stack([first, 1 - first], dim=1), 10)
    assert {9, 19} <= set(rows.tolist()) and not {0, 10} & set(rows.tolist())
    assert torch.equal(labels, (rows >= 10).long())


def test_whitening_gives_uncorrelated_patterns_of_one_size():
    images, layer = torch.randn(200, 3, 16, 16).cumsum(3), Whitening(3, 8, 4, 4, bias=False)
    layer.fit(images)
    patterns = layer(images)[:, ::2].transpose(0, 1).flatten(1)
    torch.testing.assert_close(patterns.cov(), torch.eye(4), atol=0.02, rtol=0)


def test_a_run_with_a_teacher_continues_exactly_inside_a_fit(corpus, recipe):
    class Stop(Callback):
        def on_train_batch_start(self, trainer, *_):
            if trainer.global_step == 58:
                raise TimeoutError

    settings = Training(30, batch_size=20, softmax_weight=1, average=0.9, pool_ratio=1)
    network = Blueprint("ssl_siamese.models.FastNet", {"width": 4})
    method, saving = recipe(training=settings, network=network), Saving(Path("state.pt"), 0)
    with pytest.raises(TimeoutError):
        Pipeline(corpus, method, 0, CPU, TrainerOptions(callbacks=[Stop()])).train(saving)
    continued, unbroken = (Pipeline(corpus, method, 0, CPU).train(s) for s in (saving, None))
    assert torch.equal(continued.embeddings, unbroken.embeddings)
