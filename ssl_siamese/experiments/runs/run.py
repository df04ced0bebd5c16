"""Carry out one run in its folder: train, or continue, and write the results."""

import logging
from contextlib import closing
from dataclasses import replace

from lightning.pytorch import Callback

from ssl_siamese.data.images.encoding import Counting
from ssl_siamese.engine.pipeline import Pipeline, Saving
from ssl_siamese.experiments.runs import results
from ssl_siamese.experiments.runs.folder import Job, RunFolder
from ssl_siamese.experiments.runs.review import write_review
from ssl_siamese.experiments.runs.tensorboard import TensorBoardLog
from ssl_siamese.models.blueprint import Blueprint
from ssl_siamese.models.model_file import save_model

log = logging.getLogger(__name__)


def train_in_folder(
    folder: RunFolder, job: Job, pipeline: Pipeline, progress: Callback, counting: Counting
) -> None:
    corpus, options, network = pipeline.corpus, pipeline.options, pipeline.recipe.network
    drawn, rows = results.snapshot_rows(corpus)
    before = pipeline.assemble()[0].embedder.embed(drawn.inputs, rows)

    tensorboard = TensorBoardLog(folder)
    loggers, callbacks = [*options.loggers, tensorboard], [*options.callbacks, progress]
    pipeline = replace(pipeline, options=replace(options, loggers=loggers, callbacks=callbacks))
    with closing(tensorboard.experiment):
        outcome = pipeline.train(Saving(folder.state, job.settings["save_seconds"]))
        log.info("Stopped: %s.", outcome.stop_reason)
        everything = pipeline.labels(outcome, counting)
        if strangers := int(everything.strangers.sum()):
            log.info("Images that fit no class, and are not trained on: %s.", f"{strangers:,}")
        labels = drawn.labels if corpus.test else outcome.transduction()[0]
        after = outcome.classifier.embedder.embed(drawn.inputs, rows)
        snapshot = results.Snapshot(drawn.take(rows), labels[rows], before, after)
        tensorboard.write_projector(snapshot, corpus.classes, corpus.reading)
        steps = sum(entry["steps"] for entry in outcome.history)
        tensorboard.write_by_class(
            results.by_class(corpus.classes, outcome.confusion), "test", steps
        )
        tensorboard.write_by_class(outcome.estimate() or {}, "estimated", steps)
        tensorboard.write_hyperparameters(job, outcome.history)

    results.write_snapshot(folder, snapshot)
    results.write_labels(folder, corpus, everything, job.settings["min_confidence"])
    write_review(folder, corpus, outcome, everything, pipeline.seed)
    save_model(
        folder.model, outcome.classifier, network if isinstance(network, Blueprint) else None
    )
    results.write_result(folder, corpus, outcome, len(everything.ids))
