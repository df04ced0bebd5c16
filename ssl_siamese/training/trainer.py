"""Run one fit in Lightning, quietly, on one device, with signals and resuming left to us."""

import logging
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from lightning.pytorch import Callback, LightningDataModule, LightningModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment


def run_fit(
    module: LightningModule,
    data: LightningDataModule,
    callbacks: list[Callback],
    device: torch.device,
) -> None:
    """Train on one pass of the data module's batches. A Trainer fits only once, so each is new."""
    signals = _KeepSignalHandlers()
    with _quiet_lightning():
        trainer = Trainer(
            accelerator=device.type,
            devices=[device.index or 0] if device.type == "cuda" else 1,
            # Left to detect SLURM, Lightning would requeue and load checkpoints of its own.
            plugins=[LightningEnvironment()],
            default_root_dir=os.devnull,
            max_epochs=1,
            callbacks=[signals, *callbacks],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            trainer.fit(module.train(), datamodule=data)
        except SystemExit as error:
            # Lightning turns Ctrl-C into an exit, and leaves the key ignored.
            if isinstance(error.__context__, KeyboardInterrupt):
                signals.restore()
                raise KeyboardInterrupt from None
            raise
    module.to(device)  # Lightning leaves it on the CPU.


class _KeepSignalHandlers(Callback):
    """Undo Lightning's SIGTERM handler, which ends the process with status 0."""

    def __init__(self) -> None:
        on_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
        self.handlers = {number: signal.getsignal(number) for number in numbers}

    def restore(self) -> None:
        for number, handler in self.handlers.items():
            if handler is not None:
                signal.signal(number, handler)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.restore()
        if trainer.received_sigterm:  # It came in the moment that Lightning's handler was in place.
            raise SystemExit(128 + signal.SIGTERM)


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"lightning\.")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
