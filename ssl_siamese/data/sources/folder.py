"""A user's folder of images, labeled by class folders or by a CSV."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from ssl_siamese.data.classes import class_names, encode_labels, require_one_spelling
from ssl_siamese.data.corpus import SIDE, Corpus, Samples
from ssl_siamese.data.sources.image_files import Listing, list_files
from ssl_siamese.data.sources.label_table import LabelTable, read_label_table
from ssl_siamese.data.sources.layout import LAYOUTS, POOL, Layout, Place
from ssl_siamese.data.sources.source import Source
from ssl_siamese.errors import InputError, require_choice, require_integer, some


@dataclass(frozen=True, kw_only=True)
class Folder(Source):
    """``docs/your-images.md`` describes the layouts. Reading decodes no file.

    Args:
        labels: A CSV of file and label.
        size: The side to which images are squeezed when there is no backbone.
        layout, pool: As ``Layout`` takes them.
    """

    path: str
    labels: str | None = None
    size: int = SIDE
    layout: str = "auto"
    pool: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_integer("dataset.size", self.size, at_least=4)
        require_choice("dataset.layout", self.layout, *LAYOUTS)

    def read(self) -> tuple[list[str], Samples, Samples | None]:
        corpus = self.whole()
        return corpus.classes, corpus.train, corpus.test

    def whole(self) -> Corpus:
        root = Path(self.path).expanduser()
        listing = list_files(root)
        if not listing.images:
            raise InputError(" ".join([f"{root} holds no images.", *listing.notes()]))
        places, table = self.places(root, listing)
        rejected = [name for name, status in table.statuses.items() if status == "none"]
        for name in sorted(set(rejected) - table.labels.keys()):
            del places[name], listing.images[name]
            listing.passed_over[name] = "marked as none of the classes"
        require_one_spelling(place.label for place in places.values())
        classes = class_names(label for part, label in places.values() if part == "train")
        if not classes:
            raise InputError(
                f"no image in {root} has a label: sort a few into a folder for each class, "
                "name a CSV of file and label with dataset.labels, or run ssl-siamese label"
            )

        def samples(part: str) -> Samples:
            ids = [name for name, place in places.items() if place.part == part]
            codes = encode_labels([places[name].label for name in ids], classes, part)
            files = [listing.images[name] for name in ids]
            return Samples(torch.empty(len(ids), 0), codes, ids, files, table.picked)

        return Corpus(
            classes,
            samples("train"),
            test=samples("test") or None,
            validation=samples("validation") or None,
            skipped=listing.passed_over,
            notes=[*table.notes, *self._describe(places), *listing.notes()],
        )

    def places(self, root: Path, listing: Listing) -> tuple[dict[str, Place], LabelTable]:
        """Return each image's place, by the folders and then by the CSV."""
        pool = self.pool if isinstance(self.pool, list | tuple) else [self.pool]
        layout = Layout(listing.images, self.layout, [str(n) for n in pool if n is not None])
        if self.labels is None:
            return layout.places(needs_pool=self._keeps_all_labels), LabelTable()
        table = read_label_table(Path(self.labels).expanduser(), listing, root)
        places = layout.beside_table(table.labels)
        if places and layout.sizes.keys() - layout.held_out:
            table.notes.append(
                "Beside this CSV, folders are not read as classes, unless you set dataset.layout."
            )
        places = places or layout.places(needs_pool=False)
        if moved := [n for n, label in table.labels.items() if places[n].label not in ("", label)]:
            table.notes.append(f"The CSV corrects the folder of {len(moved):,}: {some(moved)}.")
        changes = {name: places[name]._replace(label=to) for name, to in table.labels.items()}
        return places | dict.fromkeys(table.statuses, POOL) | changes, table

    @property
    def _keeps_all_labels(self) -> bool:
        return self.n_labeled == "all" and not self.labeled

    def _describe(self, places: Mapping[str, Place]) -> Iterable[str]:
        kinds: dict[str, Counter[str]] = {}
        for name, (part, label) in places.items():
            top, slash, _ = name.partition("/")
            if part != "train" or not label:
                title = "Unlabeled" if part == "train" else f"Held out for the {part} error"
                kinds.setdefault(title, Counter())[f"{top}/" if slash else "loose files"] += 1
        for title, counts in kinds.items():
            yield f"{title}: {some([f'{top} ({n:,})' for top, n in counts.most_common()], 10)}."
        if "Unlabeled" not in kinds and self._keeps_all_labels:
            yield "Every image has a label. If a folder holds unlabeled ones, set dataset.pool."
