"""The function that Hydra calls for each job, here or in a launcher's worker."""

import logging
import multiprocessing
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from ssl_siamese.cli.config import describe_job, resolved
from ssl_siamese.cli.messages import cause_of, expected_cause
from ssl_siamese.cli.terminal import logging_to_file, logging_to_terminal
from ssl_siamese.errors import InputError
from ssl_siamese.runs.folder import Job, RunFolder, exclusive, read_versioned
from ssl_siamese.storage import write_atomically
from ssl_siamese.sweeps.gpu_lease import lease_gpu, visible_gpus
from ssl_siamese.sweeps.workers import exit_with_parent

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)


def run_job(config: DictConfig) -> float | None:
    """Run, continue or skip one job. Return its validation error, for a tuner to minimise."""
    hydra = HydraConfig.get()
    folder = RunFolder(Path(hydra.runtime.output_dir))
    in_sweep = hydra.mode == RunMode.MULTIRUN
    parallel = in_sweep and "joblib" in hydra.launcher._target_
    if parallel and multiprocessing.current_process().name != "MainProcess":
        exit_with_parent(os.getppid())
    settings = resolved(config)
    job = describe_job(settings, hydra)

    prefix = f"[{folder.path.name}] " if in_sweep else ""
    with logging_to_terminal(prefix), exclusive(folder.path):
        folder.require_free_for(job)
        try:
            _carry_out(folder, job, settings, parallel)
        except Exception as error:
            job.failure = cause_of(error)
            if not folder.result.exists():
                with suppress(OSError):  # The cause may be a full disk.
                    _record_failure(folder, job)
            if not in_sweep:
                raise
            log.error("Failed: %s", job.failure, exc_info=expected_cause(error) is None)
            # The error travels back from a worker, and not every kind survives pickling.
            raise InputError(job.failure) from None
    return read_versioned(folder.result)["validation_error"]


def _carry_out(folder: RunFolder, job: Job, settings: dict[str, Any], parallel: bool) -> None:
    # Here, so that a mistyped option is refused without waiting for torch.
    from ssl_siamese.cli.build import build_plan
    from ssl_siamese.cli.progress import describe_corpus, showing_progress
    from ssl_siamese.hardware import keep_freed_memory
    from ssl_siamese.runs.run import train_in_folder

    recipe, source, device = build_plan(settings)
    corpus = source.load(settings["seed"])
    job.data = corpus.fingerprint()
    folder.require_free_for(job)
    if folder.result.exists():
        log.info("Already finished.")
        return

    folder.write_job(job)
    write_atomically(folder.config, OmegaConf.to_yaml(settings))
    keep_freed_memory()
    with ExitStack() as stack:
        stack.enter_context(logging_to_file(folder.log))
        if parallel and settings["device"] in ("auto", "cuda") and device.type == "cuda":
            device = stack.enter_context(_leased_device(settings["jobs_per_gpu"]))
        describe_corpus(corpus, device)
        progress = stack.enter_context(showing_progress(corpus, recipe, bar=not parallel))
        seed, save_seconds = settings["seed"], settings["save_seconds"]
        train_in_folder(folder, job, corpus, recipe, seed, device, save_seconds, [progress])


@contextmanager
def _leased_device(jobs_per_gpu: int) -> Iterator["torch.device"]:
    import torch

    with lease_gpu(visible_gpus(), jobs_per_gpu) as index:
        try:
            yield torch.device("cuda", index)
        finally:
            torch.cuda.empty_cache()  # This worker's next job may lease another GPU.


def _record_failure(folder: RunFolder, job: Job) -> None:
    """Note the cause, and keep the description of any work that the folder already holds."""
    stored = folder.read_job() if folder.has_progress else job
    stored.failure = job.failure
    folder.write_job(stored)
