import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from ssl_siamese import NearestNeighbor, SiameseClassifier
from ssl_siamese.cli.build import build_recipe
from ssl_siamese.cli.config import compose_config, resolved
from ssl_siamese.training.presets import PRESETS

DIGITS = load_digits()
IMAGES, TRUTH = DIGITS.images[:400] / 16, DIGITS.target[:400]
LABELS = np.where(np.arange(400) < 30, TRUTH, -1)
NOT_APPLICABLE = {"check_classifiers_classes": "-1 means unlabeled, and cannot be a class"}


@parametrize_with_checks(
    [SiameseClassifier(budget=0.1, folds=0, device="cpu")],
    expected_failed_checks=lambda _: NOT_APPLICABLE,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_the_command_lines_recipe(name):
    config = compose_config([f"recipe={name}", "dataset=arrays", "dataset.path=any"])
    assert build_recipe(resolved(config)) == PRESETS[name]


def test_features_in_a_pipeline_with_names_for_labels():
    names = np.array([-1 if label < 0 else f"digit {label}" for label in LABELS], dtype=object)
    pipeline = clone(make_pipeline(MinMaxScaler(), SiameseClassifier(budget=0.2, folds=2)))
    random_state = torch.get_rng_state()
    fitted = pipeline.fit(DIGITS.data[:400], names)[-1]
    assert np.mean(fitted.transduction_ == [f"digit {label}" for label in TRUTH]) > 0.8
    assert fitted.cross_validation_["n_held_out"] == 30
    assert torch.equal(random_state, torch.get_rng_state()) and not any(Path().iterdir())


@pytest.mark.parametrize("pretrained", [False, True])
def test_images_and_pickle(backbone, pretrained):
    model = SiameseClassifier(budget=0.05, meta_iterations=1, folds=0)
    model.set_params(backbone=backbone if pretrained else None).fit(IMAGES, LABELS)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_proba(IMAGES), model.predict_proba(IMAGES))
    assert model.score(IMAGES, TRUTH) > 0.3 and not any(Path().iterdir())


def test_a_users_network_is_copied_and_a_labeler_is_called():
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 5))
    weights, calls = network[1].weight.clone(), []

    def labeler(points, labels):
        calls.append(len(points))
        return NearestNeighbor()(points, labels)

    model = SiameseClassifier(network=network, labeler=labeler, meta_iterations=2, budget=0.02)
    assert model.fit(IMAGES, LABELS).transform(IMAGES).shape == (400, 5) and calls == [400, 400]
    assert torch.equal(network[1].weight, weights)
