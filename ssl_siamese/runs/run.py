"""Carry out one run in its folder: train, or continue, and write the results."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import torch

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.encoding import Encoder
from ssl_siamese.models.blueprint import Blueprint
from ssl_siamese.models.classifier import save_model
from ssl_siamese.runs import results
from ssl_siamese.runs.folder import Job, RunFolder
from ssl_siamese.runs.review import write_review
from ssl_siamese.runs.tensorboard import TensorBoardLog
from ssl_siamese.training.loop import SelfTraining
from ssl_siamese.training.monitor import Observer
from ssl_siamese.training.recipe import Recipe

log = logging.getLogger(__name__)


def train_in_folder(
    folder: RunFolder,
    job: Job,
    corpus: Corpus,
    recipe: Recipe,
    encoder: Encoder | None,
    device: torch.device,
    observers: Sequence[Observer],
) -> None:
    seed, save_seconds = job.settings["seed"], job.settings["save_seconds"]
    training = SelfTraining(corpus, recipe, seed, device, folder.state, save_seconds)
    drawn, rows = results.snapshot_rows(corpus)
    before = training.objective.embedder.embed(drawn.inputs, rows)

    with closing(TensorBoardLog(folder, corpus.classes)) as tensorboard:
        outcome = training.run([tensorboard, *observers])
        log.info("Stopped: %s.", outcome.stop_reason)
        labels = drawn.labels if corpus.test else outcome.transduction()[0]
        after = outcome.classifier.embedder.embed(drawn.inputs, rows)
        snapshot = results.Snapshot(drawn.take(rows), labels[rows], before, after)
        tensorboard.write_projector(snapshot)
        settings = job.settings | job.choices
        # TensorBoard shows only the first few columns at first, so the typed settings lead.
        typed = {key: settings[key] for key in job.typed if key in settings}
        tensorboard.write_hyperparameters(typed | job.choices | settings, outcome.history[-1])

    results.write_snapshot(folder, snapshot)
    results.write_labels(folder, corpus, outcome, job.settings["min_confidence"])
    write_review(folder, corpus, outcome)
    blueprint = recipe.network if isinstance(recipe.network, Blueprint) else None
    save_model(folder.model, replace(outcome.classifier, encoder=encoder), blueprint)
    results.write_result(folder, corpus, outcome, seconds=training.seconds)
