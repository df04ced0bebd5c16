"""Fetch the paper's data sets through torchvision: once, whole, however many jobs ask."""

import http.client
import shutil
import socket
from pathlib import Path
from typing import Any

from filelock import FileLock

from ssl_siamese.errors import InputError

# Our name for each data set, and torchvision's.
BENCHMARKS = {
    "mnist": "MNIST",
    "fashion_mnist": "FashionMNIST",
    "svhn": "SVHN",
    "cifar10": "CIFAR10",
}
TIMEOUT_SECONDS = 10


def fetch(name: str, data_dir: Path) -> list[tuple[Any, Any]]:
    """Return the images and labels of the training set and of the test set."""
    from torchvision import datasets  # Slow to import, and only needed here.

    dataset_class = getattr(datasets, BENCHMARKS[name])
    # Before the lock, so that a folder that is complete may be read-only.
    if parts := _open_if_present(dataset_class, data_dir):
        return parts
    data_dir.mkdir(parents=True, exist_ok=True)
    with FileLock(data_dir / f".{name}.lock"):
        if parts := _open_if_present(dataset_class, data_dir):
            return parts
        return _download(name, dataset_class, data_dir)


def _open(dataset_class: Any, root: Path, download: bool) -> list[tuple[Any, Any]]:
    if hasattr(dataset_class, "split_list"):
        parts = [dataset_class(root, split, download=download) for split in ("train", "test")]
        return [(part.data, part.labels) for part in parts]
    parts = [dataset_class(root, train, download=download) for train in (True, False)]
    return [(part.data, part.targets) for part in parts]


def _open_if_present(dataset_class: Any, root: Path) -> list[tuple[Any, Any]] | None:
    try:
        return _open(dataset_class, root, download=False)
    except (RuntimeError, ValueError):  # Missing, or cut short by some other program.
        return None


def _download(name: str, dataset_class: Any, data_dir: Path) -> list[tuple[Any, Any]]:
    """Download and unpack in a staging folder, and move only whole files out of it."""
    staging = data_dir / f".{name}.partial"
    shutil.rmtree(staging, ignore_errors=True)
    folder, urls = _archives(dataset_class)
    files = [url.rsplit("/", 1)[1] for url in urls]
    (staging / folder).mkdir(parents=True)
    for file in files:  # Archives that the user brought by hand.
        if (data_dir / folder / file).exists():
            shutil.copy(data_dir / folder / file, staging / folder)

    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT_SECONDS)  # torchvision sets none, and would hang.
    try:
        parts = _open(dataset_class, staging, download=True)
        for path in [path for path in staging.rglob("*") if path.is_file()]:
            target = data_dir / path.relative_to(staging)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
    except (RuntimeError, OSError, http.client.HTTPException) as error:
        cause = str(error).strip().splitlines()[-1]
        raise InputError(
            f"cannot download {name} ({cause}). Put {', '.join(files)} from "
            f"{urls[0].rsplit('/', 1)[0]}/ into {data_dir / folder}, "
            "or name a local .npz with dataset.path"
        ) from error
    finally:
        socket.setdefaulttimeout(timeout)
        shutil.rmtree(staging, ignore_errors=True)
    return parts


def _archives(dataset_class: Any) -> tuple[Path, list[str]]:
    """Return the folder in which torchvision looks for the archives, and their addresses."""
    if hasattr(dataset_class, "resources"):
        urls = [dataset_class.mirrors[0] + file for file, _ in dataset_class.resources]
        return Path(dataset_class.__name__, "raw"), urls
    if hasattr(dataset_class, "split_list"):
        return Path(), [dataset_class.split_list[split][0] for split in ("train", "test")]
    return Path(), [dataset_class.url]
