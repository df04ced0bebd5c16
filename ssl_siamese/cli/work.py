"""A job's work, once its folder is its own: read the data, encode it, and train."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from omegaconf import OmegaConf

from ssl_siamese.cli.progress import describe_corpus, showing_progress
from ssl_siamese.cli.terminal import counting, logging_to_file
from ssl_siamese.config.build import build_plan
from ssl_siamese.config.unread import require_network_is_used, unread
from ssl_siamese.data.cache import Cache
from ssl_siamese.hardware import keep_freed_memory
from ssl_siamese.runs.folder import Job, RunFolder
from ssl_siamese.runs.loggers import resumable_logger
from ssl_siamese.runs.run import train_in_folder
from ssl_siamese.storage import write_atomically
from ssl_siamese.sweeps.gpu_lease import lease_gpu, visible_gpus
from ssl_siamese.training.pipeline import Pipeline

log = logging.getLogger(__name__)

SKIPPED_NAMED = 5


def carry_out(folder: RunFolder, job: Job, settings: dict[str, Any], parallel: bool) -> None:
    recipe, source, options, device = build_plan(settings)
    require_network_is_used(settings, job.typed)
    corpus = source.load(settings["seed"])
    pipeline = Pipeline(corpus, recipe, settings["seed"], device, options)
    cache = Cache(Path(settings["data_dir"]).expanduser() / "cache")
    job.data = corpus.fingerprint(cache)
    folder.require_free_for(job)
    if folder.result.exists():
        log.info("Already finished.")
        return

    folder.write_job(job)
    write_atomically(folder.config, OmegaConf.to_yaml(settings))
    keep_freed_memory()
    with ExitStack() as stack:
        stack.enter_context(logging_to_file(folder.log))
        for warning in unread(settings, job.chosen, corpus.train.kind, device.type == "cuda"):
            log.warning(warning)
        if settings.get("logger"):
            logger = stack.enter_context(resumable_logger(settings["logger"], folder, job))
            options = replace(options, loggers=[logger])
        if parallel and settings["device"] in ("auto", "cuda") and device.type == "cuda":
            device = stack.enter_context(_leased_device(settings["jobs_per_gpu"]))
        describe_corpus(corpus, recipe, device)
        pipeline = _encoded(replace(pipeline, device=device, options=options), cache, not parallel)
        progress = stack.enter_context(showing_progress(pipeline.corpus, recipe, not parallel))
        train_in_folder(folder, job, pipeline, progress)


def _encoded(pipeline: Pipeline, cache: Cache, bar: bool) -> Pipeline:
    with counting("Reading images", sum(map(len, pipeline.corpus.parts)), bar) as advance:
        pipeline = pipeline.encoded(cache, advance)
    skipped = pipeline.corpus.skipped
    for name, cause in list(skipped.items())[:SKIPPED_NAMED]:
        log.warning("Skipped %s: %s.", name, cause)
    if len(skipped) > SKIPPED_NAMED:
        log.warning("skipped.csv lists all %d files that cannot be read.", len(skipped))
    return pipeline


@contextmanager
def _leased_device(jobs_per_gpu: int) -> Iterator[torch.device]:
    with lease_gpu(visible_gpus(), jobs_per_gpu) as index:
        try:
            yield torch.device("cuda", index)
        finally:
            torch.cuda.empty_cache()  # This worker's next job may lease another GPU.
