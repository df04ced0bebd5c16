"""One continuous TensorBoard run, on one step axis, over all fits and all attempts."""

import shutil
from contextlib import suppress
from typing import Any

from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from ssl_siamese.data.encoding import Pixels, encode_all
from ssl_siamese.errors import InputError
from ssl_siamese.runs.folder import RunFolder
from ssl_siamese.runs.results import Snapshot
from ssl_siamese.training.monitor import Observer
from ssl_siamese.training.state import Fit, RunState

FIT_SCALARS = {
    "test_error": "error/test",
    "validation_error": "error/validation",
    "pseudo_label_accuracy": "pseudo_labels/accuracy",
    "unreached": "pseudo_labels/unreached",
    "n_labeled": "pseudo_labels/n_labeled",
    "meta_iteration": "train/meta_iteration",
}
THUMBNAIL_SIDE = 32


class TensorBoardLog(Observer):
    writer: SummaryWriter | None = None

    def __init__(self, folder: RunFolder, classes: list[str]) -> None:
        self.folder = folder
        self.classes = classes

    def run_started(self, state: RunState) -> None:
        self.finished_steps = state.total_steps - state.step
        if not state.total_steps:
            for stale in self.folder.path.glob("events.out.tfevents.*"):
                stale.unlink()
        # Purging hides what an earlier attempt logged after its last saved state.
        purge_step = state.total_steps + 1 if state.total_steps else None
        self.writer = SummaryWriter(str(self.folder.path), purge_step=purge_step)

    def steps_taken(self, fit: Fit, step: int, statistics: dict[str, float]) -> None:
        assert self.writer
        for name, value in statistics.items():
            self.writer.add_scalar(f"train/{name}", value, self.finished_steps + step)

    def fit_finished(self, entry: dict[str, Any]) -> None:
        assert self.writer
        self.finished_steps += entry["steps"]
        for key, tag in FIT_SCALARS.items():
            if entry[key] is not None:
                self.writer.add_scalar(tag, entry[key], self.finished_steps)
        for name, count in zip(self.classes, entry["pseudo_label_counts"], strict=True):
            self.writer.add_scalar(f"pseudo_label_counts/{name}", count, self.finished_steps)

    def state_saving(self) -> None:
        assert self.writer
        self.writer.flush()

    def write_hyperparameters(self, settings: dict[str, Any], last_entry: dict[str, Any]) -> None:
        assert self.writer and self.writer.file_writer
        finals = {
            f"final/{key}": last_entry[key]
            for key in ("test_error", "validation_error", "loss")
            if last_entry[key] is not None
        }
        plain = {
            key: value if isinstance(value, int | float | str) else str(value)
            for key, value in settings.items()
        }
        # add_hparams would put these in a second run.
        for summary in hparams(plain, finals):
            self.writer.file_writer.add_summary(summary, self.finished_steps)
        for tag, value in finals.items():
            self.writer.add_scalar(tag, value, self.finished_steps)

    def write_projector(self, snapshot: Snapshot) -> None:
        assert self.writer
        thumbnails = None
        if pictures := snapshot.samples.pictures(range(len(snapshot.samples))):
            with suppress(InputError):  # A file was moved while the run trained.
                thumbnails = encode_all(pictures, Pixels(3, THUMBNAIL_SIDE, THUMBNAIL_SIDE)) / 255
        names = [" ".join(self.classes[label].split()) for label in snapshot.labels.tolist()]
        shutil.rmtree(self.folder.path / "00000" / "embedding", ignore_errors=True)
        self.writer.add_embedding(snapshot.after.cpu(), names, thumbnails, tag="embedding")

    def close(self) -> None:
        if self.writer:
            self.writer.close()
