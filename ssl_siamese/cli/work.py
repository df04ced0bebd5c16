"""A job's work, once its folder is its own: read the data, encode it, and train."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import torch
from omegaconf import OmegaConf

from ssl_siamese.cli.progress import describe_corpus, showing_progress
from ssl_siamese.cli.terminal import counting, logging_to_file
from ssl_siamese.config.build import build_plan
from ssl_siamese.config.unused_settings import require_network_is_used, unread
from ssl_siamese.data.cache.feature_cache import FeatureCache
from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.sources.folder import Folder
from ssl_siamese.distributed.context import DistributedContext
from ssl_siamese.distributed.launch import device_at, join_processes
from ssl_siamese.distributed.topology import Topology
from ssl_siamese.engine.pipeline import Pipeline, Saving
from ssl_siamese.engine.state import RunState
from ssl_siamese.errors import InputError
from ssl_siamese.experiments.runs.folder import Job, RunFolder
from ssl_siamese.experiments.runs.loggers import resumable_logger
from ssl_siamese.experiments.runs.reruns import is_complete, put_away
from ssl_siamese.experiments.runs.run import train_in_folder
from ssl_siamese.experiments.sweeps.gpu_lease import lease_gpu, visible_gpus
from ssl_siamese.hardware import keep_freed_memory
from ssl_siamese.io import migrations
from ssl_siamese.io.ownership import write_own
from ssl_siamese.models.backbones.backbone import Backbone

log = logging.getLogger(__name__)

SKIPPED_NAMED = 5


class JobMode(NamedTuple):
    """How a job is run. ``started`` is when its user began to wait, on the monotonic clock."""

    started: float
    in_sweep: bool
    parallel: bool
    in_rounds: bool


class Briefing(NamedTuple):
    """What the leader tells the other processes."""

    settings: dict[str, Any]
    data: str
    max_pool: int | None
    state: Path


def carry_out(folder: RunFolder, job: Job, settings: dict[str, Any], mode: JobMode) -> None:
    topology = Topology.of(settings["trainer"])
    with join_processes(topology) as processes:
        _lead(folder, job, settings, mode, processes, topology)


def assist(processes: DistributedContext, topology: Topology) -> None:
    """Do a follower's share of the features and of the training."""
    if (briefing := processes.from_leader(lambda: cast(Briefing | None, None))) is None:
        return
    settings = briefing.settings
    pipeline, cache = _pipeline(settings, processes, topology, None)
    if pipeline.corpus.fingerprint(cache) != briefing.data:
        raise InputError("the images or labels differ from those of the first process")
    keep_freed_memory()
    pipeline = replace(pipeline, options=pipeline.options.for_follower())
    pipeline = _with_max_pool(pipeline, briefing.max_pool).encoded(cache)
    pipeline.train(Saving(briefing.state, settings["save_seconds"]))


def _pipeline(
    settings: dict[str, Any], processes: DistributedContext, topology: Topology, run: Path | None
) -> tuple[Pipeline, FeatureCache]:
    recipe, source, options, device = build_plan(settings)
    source = replace(source, run=run) if isinstance(source, Folder) else source
    device, options = (
        device_at(topology, device, settings["device"]),
        replace(options, processes=processes),
    )
    pipeline = Pipeline(source.load(settings["seed"]), recipe, settings["seed"], device, options)
    return pipeline, FeatureCache.within(settings["data_dir"])


def _lead(
    folder: RunFolder,
    job: Job,
    settings: dict[str, Any],
    mode: JobMode,
    processes: DistributedContext,
    topology: Topology,
) -> None:
    require_network_is_used(settings, job.typed)
    earlier, bar = folder.path if mode.in_rounds else None, not mode.parallel
    pipeline, cache = _pipeline(settings, processes, topology, earlier)
    corpus, recipe = pipeline.corpus, pipeline.recipe
    options, device = pipeline.options, pipeline.device
    with ExitStack() as stack:
        start_file = stack.enter_context(logging_to_file(folder.log))
        if mode.in_rounds or not folder.result.exists():
            describe_corpus(corpus, recipe, device)
        job.data = _fingerprint(corpus, cache, bar)
        folder.require_free_for(job, mode.in_rounds)
        if mode.in_rounds and corpus.keep_labels:
            corpus.keep_labels()
        if folder.holds_other_data(job):
            labels = settings["dataset"].get("labels")
            put_away(folder, labels and Path(labels).expanduser())
        if folder.result.exists() and is_complete(folder, job, restores=not mode.in_sweep):
            log.info("Already finished.")
            processes.from_leader(lambda: None)
            return

        briefing = Briefing(settings, job.data, _max_pool(pipeline, folder), folder.state)
        processes.from_leader(lambda: briefing)
        if processes.size > 1:
            log.info("%d processes share the run.", processes.size)
        stack.enter_context(_timed(folder, job, mode.started))
        write_own(folder.config, OmegaConf.to_yaml(settings), lambda content: True)
        start_file()
        keep_freed_memory()
        for warning in unread(settings, job.chosen, corpus.train.kind, device.type == "cuda"):
            log.warning(warning)
        if settings.get("logger"):
            logger = stack.enter_context(resumable_logger(settings["logger"], folder, job))
            options = replace(options, loggers=[logger])
        if mode.parallel and settings["device"] in ("auto", "cuda") and device.type == "cuda":
            if processes.size > 1:
                raise InputError("launcher=local gives a job one GPU: leave out trainer.devices")
            device = stack.enter_context(_leased_device(settings["jobs_per_gpu"]))
            log.info("Leased %s.", device)
        pipeline = replace(pipeline, device=device, options=options)
        pipeline = _encoded(_with_max_pool(pipeline, briefing.max_pool), cache, bar)
        _require_same_weights(pipeline.encoder, folder, job)
        progress = stack.enter_context(showing_progress(pipeline.corpus, recipe, bar))
        train_in_folder(folder, job, pipeline, progress, partial(counting, bar=False))


def _fingerprint(corpus: Corpus, cache: FeatureCache, bar: bool) -> str:
    files = [file for part in corpus.parts for file in part.originals if isinstance(file, Path)]
    with counting("Looking for changed files", len(files), bar) as advance:
        cache.digests(files, advance)
    return corpus.fingerprint(cache)


@contextmanager
def _timed(folder: RunFolder, job: Job, started: float) -> Iterator[None]:
    """Record the job, and then its time. Of an attempt that was killed, the states know theirs."""
    states = [path for path in folder.own_files() if path.name.startswith("state")]
    recorded = folder.read_job().waited if folder.has_progress else None
    job.probe = folder.read_job().probe if folder.has_progress else None
    job.waited = earlier = max(recorded or 0, sum(RunState.load(path).seconds for path in states))
    folder.write_job(job)
    try:
        yield
    finally:
        job.waited = earlier + time.monotonic() - started
        with suppress(OSError):  # A full disk has been reported already.
            folder.write_job(job)


def _require_same_weights(encoder: object, folder: RunFolder, job: Job) -> None:
    if not (isinstance(encoder, Backbone) and encoder.frozen):
        return
    if job.probe and not encoder.is_as_probed(torch.tensor(job.probe)):
        raise InputError(
            f"the backbone {encoder.name} has other weights than when the run in {folder.path} "
            "began. Restore them, or choose another folder"
        )
    job.probe = job.probe or [float(f"{value:.4g}") for value in encoder.probe().tolist()]
    folder.write_job(job)


def _max_pool(pipeline: Pipeline, folder: RunFolder) -> int | None:
    state, given = next(folder.path.glob("state*.pt"), None), sum(pipeline.corpus.label_counts())
    n_pool = len(RunState.load(state).labels) - given if state else 0
    return migrations.max_pool_of_state(pipeline.recipe.pseudo_labels.max_pool, n_pool)


def _with_max_pool(pipeline: Pipeline, most: int | None) -> Pipeline:
    settings = replace(pipeline.recipe.pseudo_labels, max_pool=most)
    return replace(pipeline, recipe=replace(pipeline.recipe, pseudo_labels=settings))


def _encoded(pipeline: Pipeline, cache: FeatureCache, bar: bool) -> Pipeline:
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
