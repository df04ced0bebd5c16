"""A job's work, once its folder is its own: read the data, encode it, and train."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from omegaconf import OmegaConf

from ssl_siamese.cli.build import build_plan
from ssl_siamese.cli.progress import describe_corpus, showing_progress
from ssl_siamese.cli.terminal import counting, logging_to_file
from ssl_siamese.data.cache import Cache
from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.encoding import Encoder, encode_corpus
from ssl_siamese.hardware import keep_freed_memory
from ssl_siamese.runs.folder import Job, RunFolder
from ssl_siamese.runs.run import train_in_folder
from ssl_siamese.storage import write_atomically
from ssl_siamese.sweeps.gpu_lease import lease_gpu, visible_gpus
from ssl_siamese.training.inputs import choose_encoder, count_labels
from ssl_siamese.training.pseudo_labeling import class_proportions

log = logging.getLogger(__name__)

SKIPPED_NAMED = 5


def carry_out(folder: RunFolder, job: Job, settings: dict[str, Any], parallel: bool) -> None:
    recipe, source, device = build_plan(settings)
    corpus = source.load(settings["seed"])
    # These two refuse bad labels now, and not after a long pass over the images.
    count_labels(corpus)
    class_proportions(recipe.pseudo_labels, corpus)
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
        if parallel and settings["device"] in ("auto", "cuda") and device.type == "cuda":
            device = stack.enter_context(_leased_device(settings["jobs_per_gpu"]))
        describe_corpus(corpus, recipe, device)
        encoder, recipe = choose_encoder(corpus, recipe, device, getattr(source, "size", None))
        if encoder:
            corpus = _encoded(corpus, encoder, cache, bar=not parallel)
        progress = stack.enter_context(showing_progress(corpus, recipe, bar=not parallel))
        train_in_folder(folder, job, corpus, recipe, encoder, device, [progress])


def _encoded(corpus: Corpus, encoder: Encoder, cache: Cache, bar: bool) -> Corpus:
    with counting("Reading images", sum(map(len, corpus.parts)), bar) as advance:
        corpus = encode_corpus(corpus, encoder, cache, advance)
    for name, cause in list(corpus.skipped.items())[:SKIPPED_NAMED]:
        log.warning("Skipped %s: %s.", name, cause)
    if len(corpus.skipped) > SKIPPED_NAMED:
        log.warning("skipped.csv lists all %d files that cannot be read.", len(corpus.skipped))
    return corpus


@contextmanager
def _leased_device(jobs_per_gpu: int) -> Iterator[torch.device]:
    with lease_gpu(visible_gpus(), jobs_per_gpu) as index:
        try:
            yield torch.device("cuda", index)
        finally:
            torch.cuda.empty_cache()  # This worker's next job may lease another GPU.
