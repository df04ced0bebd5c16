"""A folder to be labeled, with what is known of its images so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ssl_siamese.data.classes import class_names
from ssl_siamese.data.sources.entries import NOTHING, Entry
from ssl_siamese.data.sources.folder import Folder
from ssl_siamese.data.sources.given_labels import GivenLabels, home_of, stamp_of
from ssl_siamese.data.sources.image_files import Listing, list_files
from ssl_siamese.data.sources.label_table import LabelTable, TableReader
from ssl_siamese.errors import InputError, some


@dataclass
class Collection:
    """The images, and where labeling starts from.

    Attributes:
        source: Reads the folder as it was read here.
        ids: The images to label, which are all but the held-out ones.
        entries: By id. Those of the held-out images are there too.
        table: What the tables say. ``given`` has taken those up, unless the page does.
    """

    source: Folder
    listing: Listing
    ids: list[str]
    entries: dict[str, Entry]
    table: LabelTable
    given: GivenLabels | None
    notes: list[str] = field(default_factory=list)

    @property
    def root(self) -> Path:
        return Path(self.source.path)

    @property
    def files(self) -> list[Path]:
        return [self.listing.images[name] for name in self.ids]

    @classmethod
    def read(
        cls,
        root: Path,
        labels: Path | None,
        layout: str,
        pool: Sequence[str],
        saved: Path | None = None,
        is_labeled: bool = False,
    ) -> "Collection":
        """``labels`` is a table to start from, and ``saved`` the one that the page keeps.

        If the set ``is_labeled``, folders are classes even where they leave nothing to label.
        """
        listing, notes = list_files(root), []
        if not listing.images:
            raise InputError(" ".join([f"{root} holds no images.", *listing.notes()]))
        start = str(labels) if labels else None
        source = Folder(path=str(root), labels=start, layout=layout, pool=pool)
        source = replace(source, n_labeled=1) if is_labeled else source  # A large class is no pool.
        try:
            if layout == "auto" and _are_albums(
                source, listing, saved or home_of(root), is_labeled
            ):
                source = replace(source, layout="flat")
                notes.append("Subfolders are not read as classes, unless you add --layout classes.")
            places, table, given = source.places(root, listing, alone=bool(saved))
        except InputError as error:
            raise InputError(_in_flags(str(error))) from error
        entries = {
            name: table.entries.get(name, NOTHING)._replace(label=label)
            for name, (_, label) in places.items()
            if label or name in table.entries
        }
        kept = _saved(saved, listing, root).entries if saved else {}
        ids = [
            n
            for n, place in places.items()
            if place.part == "train" and not kept.get(n, NOTHING).split
        ]
        notes += map(_in_flags, [*table.notes, *listing.notes()])
        if not labels and entries and layout == "auto" and saved and not saved.exists():
            classes = class_names(entry.label for entry in entries.values())
            notes.append(
                f"These folders are read as classes: {some(classes)}. "
                f"If they are not, delete {saved} and add --layout flat."
            )
        if held_out := len(places) - len(ids):
            notes.append(f"{held_out:,} images are held out, to measure the error.")
        return cls(source, listing, ids, entries, table, given, notes)


def _saved(path: Path, listing: Listing, root: Path) -> LabelTable:
    return TableReader(listing, root).read(path, strict=False) if stamp_of(path) else LabelTable()


def _are_albums(source: Folder, listing: Listing, saved: Path, is_labeled: bool) -> bool:
    """So are folders that would leave nothing to label, or that the page took for albums before."""
    root = Path(source.path)
    try:
        places = replace(source, labels=None, n_labeled=1).places(
            root, Listing(listing.images), alone=True
        )[0]
    except InputError:  # A table may settle it.
        return False
    by_folder = {name: place for name, place in places.items() if place.label}
    if len(by_folder) == len(places):
        return not is_labeled
    # Had they been classes, the page would have saved a label for each of their images.
    labels = _saved(saved, listing, root).labels
    said = [(labels[name], place.label) for name, place in by_folder.items() if name in labels]
    return 0 < len(said) < len(by_folder) / 2 and not any(a == b for a, b in said)


def _in_flags(text: str) -> str:
    if "two ways" in text:
        text += ". If folders mean nothing, add --layout flat"
    for key in ("layout", "pool"):
        text = text.replace(f"dataset.{key}=", f"--{key} ").replace(f"dataset.{key}", f"--{key}")
    return text
