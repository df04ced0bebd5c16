"""The layout of a run's folder, and the rules on who may write to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ssl_siamese.config.identity import completed, identifying, is_under
from ssl_siamese.errors import InputError
from ssl_siamese.storage import read_json, write_json

# Of job.json. The other JSON files have only gained keys, and stay at 1.
FORMAT_VERSION = 2
# Version 1 recorded these as if it had used them.
UNREAD_IN_VERSION_1 = ("trainer", "logger", "callbacks", "loss", "optimizer")


@dataclass
class Job:
    """What a run was asked to do.

    Attributes:
        typed: The keys that the command line or the sweep set.
        choices: The option taken from each config group, such as ``{"labeler": "knn"}``.
        settings: The resolved config, with dotted keys.
        data: The corpus's fingerprint, once it has been read.
        failure: Why the last attempt failed, if it did.
    """

    typed: list[str]
    choices: dict[str, Any]
    settings: dict[str, Any]
    data: str | None = None
    failure: str | None = None
    format_version: int = field(default=FORMAT_VERSION)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What two jobs share if they are the same run. An unset key is left out."""
        settings = identifying(completed(self.settings, self.choices))
        return {key: value for key, value in settings.items() if value is not None}

    @property
    def chosen(self) -> list[str]:
        """The keys that the user has set, on the command line or in a config file."""
        defaults = completed({}, self.choices)
        changed = [key for key, value in self.settings.items() if value != defaults.get(key)]
        return list(dict.fromkeys(self.typed + changed))

    def value(self, key: str) -> Any:
        if f"{key}._target_" in self.typed:  # The group's option no longer names what ran.
            return self.settings.get(f"{key}._target_")
        return self.choices.get(key, self.identity.get(key))


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.job = path / "job.json"
        self.config = path / "config.yaml"
        self.log = path / "train.log"
        self.state = path / "state.pt"
        self.model = path / "model.pt"
        self.labels = path / "labels.csv"
        self.embeddings = path / "embeddings.npz"
        self.label_next = path / "label_next.csv"
        self.skipped = path / "skipped.csv"
        self.logger = path / "logger.json"
        self.copies = path / "copies.csv"
        self.review = path / "review.json"
        self.result = path / "result.json"

    @property
    def has_progress(self) -> bool:
        return self.result.exists() or any(self.path.glob("state*.pt"))  # Folds have states too.

    def read_job(self) -> Job:
        job = Job(**read_versioned(self.job))
        if job.format_version == 1:
            ignored = [key for key in job.settings if is_under(key, *UNREAD_IN_VERSION_1)]
            job.settings = {key: job.settings[key] for key in job.settings if key not in ignored}
            if job.settings.get("backbone") and not job.settings.get("fine_tune"):
                job.settings["tiles"] = False
        return job

    def write_job(self, job: Job) -> None:
        write_json(self.job, asdict(job))

    def require_free_for(self, job: Job) -> None:
        """Refuse a folder that holds another run's work, or files that we would overwrite."""
        if not self.job.exists():
            tables = (self.labels, self.label_next, self.skipped, self.copies)
            for path in (self.config, self.state, self.model, self.result, *tables):
                if path.exists():
                    raise InputError(f"{self.path} is not a run's folder, but holds {path.name}")
            return
        if not self.has_progress:
            return
        stored = self.read_job()
        keys = stored.identity | job.identity
        changed = [key for key in keys if stored.identity.get(key) != job.identity.get(key)]
        if changed:
            groups = [
                group
                for group in stored.choices
                if stored.value(group) != job.value(group)
                and (group in ("recipe", "experiment") or any(is_under(k, group) for k in changed))
            ]
            causes = [
                f"{key} was {stored.value(key)} and is now {job.value(key)}"
                for key in groups or changed
            ]
            raise InputError(
                f"{self.path} holds a run with another config: {'; '.join(causes)}. "
                "Choose another folder"
            )
        if None not in (stored.data, job.data) and stored.data != job.data:
            raise InputError(
                f"{self.path} holds a run on other data: the images or labels have changed. "
                "Choose another folder"
            )


@contextmanager
def exclusive(folder: Path, name: str = ".lock") -> Iterator[None]:
    """Hold ``folder`` against other processes. The system frees the lock if this one dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / name)
    try:
        lock.acquire(timeout=1)  # Long enough to outlast a process that is only looking.
    except Timeout:
        raise InputError(f"{folder} is in use by another process") from None
    try:
        yield
    finally:
        lock.release()


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        content = read_json(path)
        version = content["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or was not written by ssl-siamese") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path} is from a newer ssl-siamese: upgrade to open it")
    return content
