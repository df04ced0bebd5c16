"""A user's folder of images, labeled by class folders or by a CSV."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch

from ssl_siamese.data.classes import class_names, encode_labels, require_one_spelling
from ssl_siamese.data.corpus import SIDE, Corpus, Samples
from ssl_siamese.data.sources.given_labels import GivenLabels, beside, home_of, tables_of
from ssl_siamese.data.sources.image_files import Listing, list_files
from ssl_siamese.data.sources.label_table import LabelTable, TableReader
from ssl_siamese.data.sources.layout import LAYOUTS, POOL, Layout, Place, role
from ssl_siamese.data.sources.source import Source
from ssl_siamese.errors import InputError, require_choice, require_integer, some

# Hugging Face's name for a table of the images in its folder.
METADATA = re.compile(r"(.*/)?metadata\.(jsonl|csv|parquet)")


@dataclass(frozen=True, kw_only=True)
class Folder(Source):
    """``docs/your-images.md`` describes the layouts. Reading decodes no file.

    Args:
        labels: A table of file and label.
        size: The side to which images are squeezed when there is no backbone.
        layout, pool: As ``Layout`` takes them.
        bands: Those of each picture that are used, counted from 0.
        run: The folder of the round before, whose tables the user may have filled in.
    """

    path: str
    labels: str | None = None
    size: int = SIDE
    layout: str = "auto"
    pool: str | Sequence[str] | None = None
    bands: Sequence[int] | None = None
    run: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_integer("dataset.size", self.size, at_least=4)
        require_choice("dataset.layout", self.layout, *LAYOUTS)
        if self.bands is not None and not (isinstance(self.bands, list | tuple) and self.bands):
            raise InputError(f"dataset.bands must be a list, such as [3,2,1], not {self.bands!r}")
        for band in self.bands or ():
            require_integer("each of dataset.bands", band, at_least=0)

    def read(self) -> tuple[list[str], Samples, Samples | None]:
        corpus = self.whole()
        return corpus.classes, corpus.train, corpus.test

    def whole(self) -> Corpus:
        root = Path(self.path).expanduser()
        listing = list_files(root)
        if not listing.images:
            raise InputError(" ".join([f"{root} holds no images.", *listing.notes()]))
        places, table, given = self.places(root, listing)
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
            entries = table.entries
            return Samples(
                torch.empty(len(ids), 0),
                codes,
                ids,
                files,
                picked={name: entry.picked for name, entry in entries.items() if entry.picked},
                statuses={name: entry.status for name, entry in entries.items() if entry.status},
                groups={name: entry.group for name, entry in entries.items() if entry.group},
            )

        notes = [*table.notes, *self._describe(places), *_split_groups(places, table)]
        return Corpus(
            classes,
            samples("train"),
            test=samples("test") or None,
            validation=samples("validation") or None,
            skipped=listing.passed_over,
            notes=[*notes, *listing.notes()],
            bands=self.bands,
            table_rows={n: entry for n, entry in table.entries.items() if entry.label},
            keep_labels=given.keep_news if given else None,
        )

    def places(
        self, root: Path, listing: Listing, alone: bool = False
    ) -> tuple[dict[str, Place], LabelTable, GivenLabels | None]:
        """Return each image's place, by the folders and then by the tables.

        Args:
            alone: Read no table but ``labels``, or the folder's own metadata.
        """
        pool = self.pool if isinstance(self.pool, list | tuple) else [self.pool]
        layout = Layout(listing.images, self.layout, [str(n) for n in pool if n is not None])
        reader, path = TableReader(listing, root), self.labels and Path(self.labels).expanduser()
        table = reader.read(path) if path else _metadata(reader, layout)
        is_tabled, given = bool(path or table.labels), None
        if not alone:
            table, given = self._with_given(reader, path or None, table)
        if not (is_tabled or table.entries):
            return layout.places(needs_pool=self._keeps_all_labels), table, given

        places = None
        if is_tabled or not _has_class_folders(layout, table.labels):
            places = layout.beside_table(table.labels)
        if places and layout.sizes.keys() - layout.held_out:
            table.notes.append(
                "Beside this CSV, folders are not read as classes, unless you set dataset.layout."
            )
        places = places or layout.places(needs_pool=False)
        if moved := [n for n, label in table.labels.items() if places[n].label not in ("", label)]:
            table.notes.append(f"The CSV corrects the folder of {len(moved):,}: {some(moved)}.")
        for name, entry in table.entries.items():
            if entry.label:
                places[name] = Place(entry.split or places[name].part, entry.label)
            elif entry.status or entry.mark:
                places[name] = POOL
        return places, table, given

    def _with_given(
        self, reader: TableReader, path: Path | None, table: LabelTable
    ) -> tuple[LabelTable, GivenLabels | None]:
        """A table of ours adds to the given labels. One of the user's own is all that is read."""
        given = GivenLabels(path if path and table.is_pages else home_of(reader.root), reader)
        if path and table.has_guesses:
            given.take_up([*beside(table, reader.root), *tables_of(self.run)])
        else:
            given.take_up(tables_of(self.run), only_changes=True)
        if path and not (table.has_guesses or table.is_pages):
            said = table.entries
            if others := [n for n, e in given.entries.items() if e.answer and n not in said]:
                table.notes.append(
                    f"Warning: only {path} is read. Elsewhere you have labeled {some(others)}. "
                    f"To use all, run: ssl-siamese label {reader.root} --labels {path}"
                )
            return table, None
        if table.entries and not path:  # The folder's own metadata.
            if not given.entries:
                return table, None
            given.add(table)
        entries = given.entries
        notes = list(dict.fromkeys(table.notes + given.notes))
        return LabelTable(entries, notes=notes), given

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


def _metadata(reader: TableReader, layout: Layout) -> LabelTable:
    """Return what the folder's own tables say, unless it has class folders."""
    every, listing = LabelTable(), reader.listing
    found = list(filter(None, map(METADATA.fullmatch, listing.passed_over)))
    if not found or (layout.has_pool and _has_class_folders(layout, {})):
        return every
    for name, folder in ((match[0], match[1] or "") for match in found):
        below = {
            n.removeprefix(folder): f for n, f in listing.images.items() if n.startswith(folder)
        }
        try:
            table = TableReader(Listing(below), reader.root / folder).read(reader.root / name)
        except InputError:
            if _has_class_folders(layout, {}):  # It may hold captions.
                continue
            raise
        part = role(folder.partition("/")[0])
        for image, entry in table.entries.items():
            split = part if entry.label and part in ("test", "validation") else entry.split
            every.entries[folder + image] = entry._replace(split=split)
        every.changed |= {folder + image: seen for image, seen in table.changed.items()}
        every.notes, every.path = every.notes + table.notes, table.path
        del listing.passed_over[name]
    return every


def _has_class_folders(layout: Layout, labels: Mapping[str, str]) -> bool:
    """Folders are albums if the ``labels`` of their images are all others."""
    with suppress(InputError):
        classes = {n: place.label for n, place in layout.places(False).items() if place.label}
        agrees = [classes[name] == label for name, label in labels.items() if name in classes]
        return bool(classes) and (any(agrees) or not agrees)
    return False


def _split_groups(places: Mapping[str, Place], table: LabelTable) -> Iterable[str]:
    parts = defaultdict(set)
    for name, entry in table.entries.items():
        parts[entry.group].add(places[name].part)
    if both := [group for group, found in parts.items() if group and len(found) > 1]:
        yield (
            f"Warning: these groups are on both sides of the split, so the held-out error is too "
            f"low for new groups: {some(both)}."
        )
