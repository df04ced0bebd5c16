"""One continuous TensorBoard run, on one step axis, over all fits and all attempts."""

import shutil
from contextlib import suppress
from typing import Any

from lightning.pytorch.loggers import TensorBoardLogger

from ssl_siamese.data.images.encoding import Pixels, encode_all
from ssl_siamese.data.images.reading import Reading
from ssl_siamese.engine.state import RunState
from ssl_siamese.errors import InputError
from ssl_siamese.experiments.runs.folder import Job, RunFolder
from ssl_siamese.experiments.runs.results import Snapshot
from ssl_siamese.io.tables import escape

THUMBNAIL_SIDE = 32


class TensorBoardLog(TensorBoardLogger):
    """Writes straight into the run's folder."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        # Purging hides what an earlier attempt logged after its last saved state.
        purge_step = RunState.load(folder.state).global_step + 1 if folder.state.exists() else None
        if purge_step is None:
            for stale in folder.path.glob("events.out.tfevents.*"):
                stale.unlink()
        super().__init__(folder.path, name="", version="", purge_step=purge_step)

    @property
    def log_dir(self) -> str:
        return str(self.folder.path)

    def save(self) -> None:
        self.experiment.flush()  # In place of an hparams.yaml, which config.yaml makes needless.

    def finalize(self, status: str) -> None:
        self.save()  # The file stays open for the results.

    def write_hyperparameters(self, job: Job, history: list[dict[str, Any]]) -> None:
        finals = {
            f"final/{key}": history[-1][key]
            for key in ("test_error", "validation_error", "loss")
            if history[-1][key] is not None
        }
        settings = job.settings | job.choices
        # TensorBoard shows only the first few columns at first, so the typed settings lead.
        typed = {key: settings[key] for key in job.typed if key in settings}
        steps = sum(entry["steps"] for entry in history)
        self.log_hyperparams(typed | job.choices | settings, finals, steps)

    def write_by_class(self, figures: dict[str, Any], prefix: str, step: int) -> None:
        if not figures.get("per_class"):
            return
        scalars = {f"{prefix}/{key}": figures[key] for key in ("balanced_error", "macro_f1")}
        for name, row in figures["per_class"].items():
            scalars |= {
                f"{prefix}_{key}/{name}": row[key] for key in ("precision", "recall", "count")
            }
        self.log_metrics(scalars, step)

    def write_projector(
        self, snapshot: Snapshot, classes: list[str], reading: Reading | None
    ) -> None:
        thumbnails = None
        if pictures := snapshot.samples.pictures(range(len(snapshot.samples))):
            with suppress(InputError):  # A file was moved while the run trained.
                thumbnails = (
                    encode_all(pictures, Pixels(3, THUMBNAIL_SIDE, THUMBNAIL_SIDE, reading=reading))
                    / 255
                )
        names = [escape(" ".join(classes[label].split())) for label in snapshot.labels.tolist()]
        shutil.rmtree(self.folder.path / "00000" / "embedding", ignore_errors=True)
        self.experiment.add_embedding(snapshot.after.cpu(), names, thumbnails, tag="embedding")
