"""A folder to be labeled, with what is known of its images so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ssl_siamese.data.folder import Folder, require_one_spelling
from ssl_siamese.data.image_files import Listing, list_files
from ssl_siamese.data.label_table import LabelTable
from ssl_siamese.errors import InputError


class Entry(NamedTuple):
    """What the user has said of an image: a class, or else a status. Nothing, by default."""

    label: str = ""
    picked: str = ""
    status: str = ""


@dataclass
class Collection:
    """The images, and where labeling starts from.

    Attributes:
        source: Reads the folder as it was read here.
        ids: The images to label, which are all but the held-out ones.
        entries: By id. Those of the held-out images are there too.
    """

    source: Folder
    listing: Listing
    ids: list[str]
    entries: dict[str, Entry]
    notes: list[str] = field(default_factory=list)

    @property
    def root(self) -> Path:
        return Path(self.source.path)

    @classmethod
    def read(
        cls, root: Path, labels: Path | None, layout: str, pool: Sequence[str]
    ) -> "Collection":
        listing, notes = list_files(root), []
        if not listing.images:
            raise InputError(" ".join([f"{root} holds no images.", *listing.notes()]))
        start = str(labels) if labels else None
        source = Folder(path=str(root), labels=start, layout=layout, pool=pool)
        try:
            if layout == "auto" and _is_all_labeled(source, listing):
                source = replace(source, layout="flat")
                notes.append("Subfolders are not read as classes, unless you add --layout classes.")
            places, table = source.places(root, listing)
        except InputError as error:
            raise InputError(_in_flags(str(error))) from error
        entries = {name: Entry(label) for name, (_, label) in places.items() if label}
        require_one_spelling(entry.label for entry in entries.values())
        ids = [name for name, place in places.items() if place.part == "train"]
        notes += map(_in_flags, [*table.notes, *listing.notes()])
        if held_out := len(places) - len(ids):
            notes.append(f"{held_out:,} images are held out, to measure the error.")
        return cls(source, listing, ids, entries | entries_of(table), notes)


def entries_of(table: LabelTable) -> dict[str, Entry]:
    entries = {name: Entry(status=status) for name, status in table.statuses.items()}
    return entries | {n: Entry(to, table.picked.get(n, "")) for n, to in table.labels.items()}


def _is_all_labeled(source: Folder, listing: Listing) -> bool:
    """Folders that would leave nothing to label are albums."""
    try:
        places = replace(source, labels=None, n_labeled=1).places(Path(source.path), listing)[0]
    except InputError:  # A table may settle it.
        return False
    return all(place.label for place in places.values())


def _in_flags(text: str) -> str:
    if "two ways" in text:
        text += ". If folders mean nothing, add --layout flat"
    for key in ("layout", "pool"):
        text = text.replace(f"dataset.{key}=", f"--{key} ").replace(f"dataset.{key}", f"--{key}")
    return text
