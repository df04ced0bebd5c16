"""A user's folder of images, labeled by class folders or by a CSV."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch

from ssl_siamese.data.corpus import SIDE, Samples, class_names, encode_labels
from ssl_siamese.data.image_files import composed, find_images
from ssl_siamese.data.label_table import read_label_table
from ssl_siamese.data.source import Source
from ssl_siamese.errors import InputError, require_integer

log = logging.getLogger(__name__)

POOL = {"unlabeled", "unlabelled"}
TEST = "test"
TRAINING = {"train", "val", "valid", "validation"}


@dataclass(frozen=True, kw_only=True)
class Folder(Source):
    """``docs/your-images.md`` describes the layouts. Reading lists the files, and opens none.

    Args:
        labels: A CSV of file and label.
        size: The side to which images are squeezed when there is no backbone.
    """

    path: str
    labels: str | None = None
    size: int = SIDE

    def __post_init__(self) -> None:
        super().__post_init__()
        require_integer("dataset.size", self.size, at_least=4)

    def read(self) -> tuple[list[str], Samples, Samples | None]:
        root = Path(self.path).expanduser()
        files = find_images(root)
        if not files:
            raise InputError(f"{root} holds no images")
        labels, picked = self._labels(root, list(files))
        _require_one_spelling(labels.values())
        test = {name for name in labels if _folders(name)[:1] == [TEST]}
        classes = class_names(label for name, label in labels.items() if name not in test)
        if not classes:
            raise InputError(
                f"no image in {root} has a label: sort a few into a folder for each class, "
                "or name a CSV of file and label with dataset.labels"
            )

        def samples(ids: list[str]) -> Samples:
            codes = encode_labels([labels.get(name, "") for name in ids], classes)
            return Samples(
                torch.empty(len(ids), 0), codes, ids, [files[name] for name in ids], picked
            )

        train = samples([name for name in files if name not in test])
        return classes, train, samples([name for name in files if name in test]) if test else None

    def _labels(self, root: Path, ids: list[str]) -> tuple[dict[str, str], dict[str, str]]:
        if self.labels is None:
            return _by_class_folders(ids), {}
        table, picked = read_label_table(Path(self.labels).expanduser(), ids, root)
        # Beside a CSV, folders may be years or albums. An unlabeled/ shows that they are classes.
        if not any(POOL.intersection(_folders(name)) for name in ids):
            ids = [name for name in ids if _folders(name)[:1] == [TEST]]
        by_folder = _by_class_folders(ids)
        for name, label in table.items():
            if by_folder.get(name, label) != label:
                log.info(
                    "%s is taken as %r, as the CSV says, not %r.", name, label, by_folder[name]
                )
        return by_folder | table, picked


def _by_class_folders(ids: list[str]) -> dict[str, str]:
    tops = {top for name in ids for top in _folders(name)[:1]}
    # Beside car/ and bus/, train/ is a class.
    wrappers = TRAINING | {TEST} if tops <= TRAINING | POOL | {TEST} else {TEST}
    labels = {}
    for name in ids:
        folders = _folders(name)
        depth = int(bool(folders) and folders[0] in wrappers)
        if len(folders) > depth and not POOL.intersection(folders):
            labels[name] = composed(name.split("/")[depth])
    return labels


def _folders(name: str) -> list[str]:
    return [folder.strip() for folder in name.casefold().split("/")[:-1]]


def _require_one_spelling(labels: Iterable[str]) -> None:
    spellings: dict[str, str] = {}
    for label in class_names(labels):
        if (other := spellings.setdefault(" ".join(label.casefold().split()), label)) != label:
            raise InputError(
                f"the classes {other!r} and {label!r} differ only in case or spacing: "
                "spell them alike, or rename one"
            )
