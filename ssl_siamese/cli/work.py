"""A job's work, once its folder is its own: read the data, encode it, and train."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from omegaconf import OmegaConf

from ssl_siamese.cli.progress import describe_corpus, showing_progress
from ssl_siamese.cli.terminal import counting, logging_to_file
from ssl_siamese.config.build import build_plan
from ssl_siamese.config.unread import require_network_is_used, unread
from ssl_siamese.data.cache import Cache
from ssl_siamese.data.corpus import Corpus
from ssl_siamese.hardware import keep_freed_memory
from ssl_siamese.ownership import write_own
from ssl_siamese.runs.again import is_complete, put_away
from ssl_siamese.runs.folder import Job, RunFolder
from ssl_siamese.runs.loggers import resumable_logger
from ssl_siamese.runs.run import train_in_folder
from ssl_siamese.sweeps.gpu_lease import lease_gpu, visible_gpus
from ssl_siamese.training.pipeline import Pipeline
from ssl_siamese.training.state import RunState

log = logging.getLogger(__name__)

SKIPPED_NAMED = 5


class Manner(NamedTuple):
    """How a job is run. ``started`` is when its user began to wait, on the monotonic clock."""

    started: float
    in_sweep: bool
    parallel: bool
    in_rounds: bool


def carry_out(folder: RunFolder, job: Job, settings: dict[str, Any], manner: Manner) -> None:
    recipe, source, options, device = build_plan(settings)
    require_network_is_used(settings, job.typed)
    corpus, bar = source.load(settings["seed"]), not manner.parallel
    pipeline = Pipeline(corpus, recipe, settings["seed"], device, options)
    cache = Cache(Path(settings["data_dir"]).expanduser() / "cache")
    with ExitStack() as stack:
        start_file = stack.enter_context(logging_to_file(folder.log))
        if manner.in_rounds or not folder.result.exists():
            describe_corpus(corpus, recipe, device)
        job.data = _fingerprint(corpus, cache, bar)
        folder.require_free_for(job, manner.in_rounds)
        if folder.holds_other_data(job):
            labels = settings["dataset"].get("labels")
            put_away(folder, labels and Path(labels).expanduser())
        if folder.result.exists() and is_complete(folder, job, restores=not manner.in_sweep):
            log.info("Already finished.")
            return

        stack.enter_context(_timed(folder, job, manner.started))
        write_own(folder.config, OmegaConf.to_yaml(settings), lambda content: True)
        start_file()
        keep_freed_memory()
        for warning in unread(settings, job.chosen, corpus.train.kind, device.type == "cuda"):
            log.warning(warning)
        if settings.get("logger"):
            logger = stack.enter_context(resumable_logger(settings["logger"], folder, job))
            options = replace(options, loggers=[logger])
        if manner.parallel and settings["device"] in ("auto", "cuda") and device.type == "cuda":
            device = stack.enter_context(_leased_device(settings["jobs_per_gpu"]))
            log.info("Leased %s.", device)
        pipeline = _encoded(replace(pipeline, device=device, options=options), cache, bar)
        progress = stack.enter_context(showing_progress(pipeline.corpus, recipe, bar))
        train_in_folder(folder, job, pipeline, progress)


def _fingerprint(corpus: Corpus, cache: Cache, bar: bool) -> str:
    files = [file for part in corpus.parts for file in part.originals if isinstance(file, Path)]
    with counting("Looking for changed files", len(files), bar) as advance:
        cache.digests(files, advance)
    return corpus.fingerprint(cache)


@contextmanager
def _timed(folder: RunFolder, job: Job, started: float) -> Iterator[None]:
    """Record the job, and then its time. Of an attempt that was killed, the states know theirs."""
    states = [path for path in folder.own_files() if path.name.startswith("state")]
    recorded = folder.read_job().waited if folder.has_progress else None
    job.waited = earlier = max(recorded or 0, sum(RunState.load(path).seconds for path in states))
    folder.write_job(job)
    try:
        yield
    finally:
        job.waited = earlier + time.monotonic() - started
        with suppress(OSError):  # A full disk has been reported already.
            folder.write_job(job)


def _encoded(pipeline: Pipeline, cache: Cache, bar: bool) -> Pipeline:
    passed_over = pipeline.corpus.skipped
    pipeline = pipeline.encoded(cache, partial(counting, bar=bar))
    skipped = [item for item in pipeline.corpus.skipped.items() if item[0] not in passed_over]
    for name, cause in skipped[:SKIPPED_NAMED]:
        log.warning("Skipped %s: %s.", name, cause)
    if len(pipeline.corpus.skipped) > SKIPPED_NAMED:
        log.warning("skipped.csv lists all %d that are not read.", len(pipeline.corpus.skipped))
    return pipeline


@contextmanager
def _leased_device(jobs_per_gpu: int) -> Iterator[torch.device]:
    with lease_gpu(visible_gpus(), jobs_per_gpu) as index:
        try:
            yield torch.device("cuda", index)
        finally:
            torch.cuda.empty_cache()  # This worker's next job may lease another GPU.
