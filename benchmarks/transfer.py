"""The figures for recipe=transfer in docs/results.md, on CIFAR-10 and DINOv2-small's features."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from platformdirs import user_cache_dir
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import LabelSpreading

from benchmarks.processes import RESULTS
from benchmarks.tables import keep_rows
from ssl_siamese.cli.terminal import counting
from ssl_siamese.config.build import build_recipe
from ssl_siamese.config.compose import shipped_settings
from ssl_siamese.data import Benchmark
from ssl_siamese.data.cache import Cache
from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.encoding import encode_corpus
from ssl_siamese.hardware import pick_device
from ssl_siamese.models.backbone import Backbone
from ssl_siamese.training.outcome import Outcome
from ssl_siamese.training.pipeline import Pipeline

RECIPE = build_recipe(shipped_settings({"dataset": "folder"}))
SETTINGS = {
    "40_labels": {},
    "10_labels": {"n_labeled": 10},
    "250_labels": {"n_labeled": 250},
    "imbalance": {"imbalance": 10},
    "all_images": {"n_train": None},
}
FLOORS = (0, 0.5, 0.8, 0.9, 0.95)
ROUNDS, LABELS_A_ROUND = 3, 10

# What was measured, and its value.
Measures = Iterator[tuple[str, float]]


def train(corpus: Corpus, seed: int, prior: str | None = None, folds: int = 0) -> Outcome:
    settings = replace(RECIPE.pseudo_labels, class_prior=prior)
    recipe = replace(RECIPE, pseudo_labels=settings, folds=folds)
    return Pipeline(corpus, recipe, seed, pick_device()).train()


def errors(corpus: Corpus, seed: int) -> Measures:
    """Ours and the peers' test errors, with our estimate of the error and our confidence."""
    outcome = train(corpus, seed, folds=RECIPE.folds)
    yield "supervised_only", outcome.history[0]["test_error"]
    yield "no_prior", outcome.history[-1]["test_error"]
    yield "equal_prior", train(corpus, seed, "equal").history[-1]["test_error"]

    points, test = normalize(corpus.train.inputs), normalize(corpus.test.inputs)
    labels, pool = corpus.train.labels.numpy(), corpus.train.labels < 0
    peers = {
        "logistic_regression": LogisticRegression(C=100).fit(points[~pool], labels[~pool]),
        "label_spreading": LabelSpreading("knn", n_neighbors=10, alpha=0.9, max_iter=1000).fit(
            points, labels
        ),
    }
    for name, peer in peers.items():
        yield name, 100 * (1 - peer.score(test, corpus.test.labels))

    guesses, confidence = outcome.transduction()
    right, confidence = (guesses == corpus.truth)[pool].float(), confidence[pool]
    yield "pool_error", 100 * (1 - right.mean().item())
    if outcome.held_out:
        estimate = outcome.held_out.estimate()
        yield "estimate", estimate["error"]
        yield from zip(("estimate_low", "estimate_high"), estimate["interval"], strict=True)
    for floor in FLOORS:
        sure = confidence >= floor
        yield f"kept_{floor}", 100 * sure.float().mean().item()
        yield f"right_{floor}", 100 * right[sure].mean().item()
        yield f"confidence_{floor}", 100 * confidence[sure].mean().item()


def suggestions(corpus: Corpus, seed: int) -> Measures:
    """The test error after each round of new labels: suggested ones, or random ones."""
    first, chance = train(corpus, seed), np.random.default_rng(seed)
    for way in ("suggested", "random"):
        labels, outcome = corpus.train.labels.clone(), first
        yield f"{way}_0", outcome.history[-1]["test_error"]
        for number in range(1, ROUNDS + 1):
            if way == "suggested":
                rows = outcome.suggestions(corpus.train.inputs, LABELS_A_ROUND)
            else:
                rows = chance.choice(np.flatnonzero(labels < 0), LABELS_A_ROUND, replace=False)
            labels[rows] = corpus.truth[rows]  # The data set stands in for the person.
            outcome = train(replace(corpus, train=replace(corpus.train, labels=labels)), seed)
            yield f"{way}_{number}", outcome.history[-1]["test_error"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="+", choices=[*SETTINGS, "suggestions"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--data-dir", default=user_cache_dir("ssl-siamese", appauthor=False))
    parser.add_argument("--path", help="a local .npz of CIFAR-10")
    options = parser.parse_args()
    backbone, cache = (
        Backbone(RECIPE.backbone).to(pick_device()),
        Cache(Path(options.data_dir, "cache")),
    )
    place = {"name": "cifar10", "data_dir": options.data_dir, "path": options.path}
    source = Benchmark(**place, n_labeled=40, n_train=4000, n_test=1000)
    for setting in options.settings:
        for seed in options.seeds:
            corpus = replace(source, **SETTINGS.get(setting, {"n_labeled": 20})).load(seed)
            with counting("Features", sum(map(len, corpus.parts))) as advance:
                corpus = encode_corpus(corpus, backbone, cache, advance)
            measures = (suggestions if setting == "suggestions" else errors)(corpus, seed)
            rows = [
                {"setting": setting, "seed": seed, "measure": name, "percent": round(value, 2)}
                for name, value in measures
            ]
            print(setting, seed, *(f"{row['measure']}={row['percent']}" for row in rows))
            keep_rows(RESULTS / "transfer.csv", rows, key=["setting", "seed"])


if __name__ == "__main__":
    main()
