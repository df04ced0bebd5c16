"""What a folder's subfolders say of its images, or why that can be read in two ways."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache, cached_property
from itertools import combinations
from typing import NamedTuple

from ssl_siamese.data.classes import class_names
from ssl_siamese.data.sources.image_files import composed
from ssl_siamese.errors import InputError, some

LAYOUTS = ("auto", "classes", "nested", "flat")
# A name is matched in lower case and without its punctuation, and may end in "images" or the like.
ROLES = {
    "pool": "unlabell?ed",
    "train": "train|training|labell?ed",
    "validation": "val|valid|validation|dev|eval",
    "test": "test|testing",
    "likely pool": "(no|not|non|to|tobe|needs?|without)label(s|l?ed|l?ing)?|unsorted|tosort|todo",
    "maybe pool": "pool|unknown|unclassified|rest|inbox|new|other|misc|images|photos|data|all|raw",
}


class Place(NamedTuple):
    """``train``, ``validation`` or ``test``, and the class, which is empty in the pool."""

    part: str
    label: str


POOL = Place("train", "")


class Layout:
    """The folders of the images ``ids``.

    Args:
        layout: ``classes`` if the top folders are the classes, and ``nested`` if their subfolders
            are. ``flat`` if folders mean nothing. ``auto`` takes the only reading that there is.
        pool: The names of further folders that hold unlabeled images.
    """

    def __init__(self, ids: Collection[str], layout: str, pool: Collection[str]) -> None:
        self.layout, self.named_pool = layout, {composed(name).strip("/") for name in pool}
        self.paths = {name: tuple(map(composed, name.split("/")[:-1])) for name in ids}
        counts = Counter(self.paths.values())
        for name in sorted(self.named_pool):
            if not any(_lies_in(path, name) for path in counts):
                raise InputError(f"dataset.pool names {name}/, but no image is in such a folder")
        self.pooled = {path for path in counts if path and self._is_pool(path)}
        self.sizes: Counter[str] = Counter()
        self.inner: dict[str, set[str]] = defaultdict(set)
        for path in counts.keys() - self.pooled - {()}:
            self.sizes[path[0]] += counts[path]
            self.inner[path[0]].update(path[1:2])
        self.has_pool = bool(self.pooled) or () in counts or self._has_flat_test()

    def places(self, needs_pool: bool) -> dict[str, Place]:
        """Read the folders as classes. If a run ``needs_pool``, a large class may be it."""
        if self.layout == "flat":
            return dict.fromkeys(self.paths, POOL)
        nested = self.layout == "nested" or (self.layout == "auto" and self._is_nested())
        if not nested and self.layout == "auto":
            self._require_no_hidden_pool(needs_pool)
        return {name: self._place(path, nested) for name, path in self.paths.items()}

    def beside_table(self, table: Mapping[str, str]) -> dict[str, Place] | None:
        """Return the places if the folders are only years or albums, which hold no labels."""
        labels = set(table.values())
        agrees = any(labels.intersection(path[:2]) for path in set(self.paths.values()))
        found = {(self.paths[n], to) for n, to in table.items() if self.paths[n] not in self.pooled}
        tops = [top for top, _ in {(path[0], to) for path, to in found if path}]
        disagrees = not agrees and len(tops) > len(set(tops))  # A folder holds two classes.
        if self.layout != "auto" or (self.pooled and (self.named_pool or not disagrees)):
            return None
        # A class that the table renames is still known by its folders.
        trained = [top for top in self.inner if role(top) not in ("test", "validation")]
        labels = labels.union(trained, *(self.inner[top] for top in trained if role(top)))
        held_out = {
            top
            for top, inner in self.inner.items()
            if top.casefold() == "test" or (role(top) in ("test", "validation") and inner & labels)
        }
        return {
            name: self._place(path, nested=True) if held_out.intersection(path[:1]) else POOL
            for name, path in self.paths.items()
        }

    def _is_pool(self, path: tuple[str, ...]) -> bool:
        return "pool" in map(role, path) or any(_lies_in(path, name) for name in self.named_pool)

    def _has_flat_test(self) -> bool:
        return any(top.casefold() == "test" and not inner for top, inner in self.inner.items())

    def _place(self, path: tuple[str, ...], nested: bool) -> Place:
        if not path or path in self.pooled:
            return POOL
        kind = role(path[0])
        if not nested and path[0] not in self.held_out:
            return Place("train", path[0])
        if len(path) == 1 or kind == "likely pool":
            return POOL
        return Place(kind if kind in ("test", "validation") else "train", path[1])

    @cached_property
    def held_out(self) -> set[str]:
        """Beside class folders: ``test/``, and its kin if their subfolders are classes."""
        return {
            top
            for top, inner in self.inner.items()
            if top.casefold() == "test"
            or (role(top) in ("test", "validation") and inner & self.inner.keys())
        }

    def _is_nested(self) -> bool:
        inner = self.inner
        others = [top for top in inner if role(top) not in ("train", "validation", "test")]
        wrappers = [top for top in inner if role(top) == "train" and inner[top]]
        if not others or (wrappers and all(role(top) == "likely pool" for top in others)):
            return True
        tops = class_names(inner.keys() - self.held_out)
        split = any(role(top) in ("train", "validation", "test") and inner[top] for top in tops)
        # Two folders may be a wrapper and the pool. One is no set of classes at all.
        few = len(tops) <= 2 - self.has_pool and any(len(inner[top]) > 1 for top in tops)
        pairs = combinations([top for top in tops if len(inner[top]) > 1], 2)
        if split or few or any(self._share_classes(*pair) for pair in pairs):
            below = class_names(name for top in tops for name in inner[top])
            flat = [f"{top}/" for top in tops if not inner[top]]
            raise InputError(
                f"the folder can be read in two ways. For the classes {some(tops)}, add "
                f"dataset.layout=classes. For the classes {some(below)}"
                + (f", with {some(flat)} unlabeled" if flat else "")
                + ", add dataset.layout=nested"
            )
        return False

    def _share_classes(self, one: str, other: str) -> bool:
        """Subfolders with numbers, inside folders with none, are years or batches."""
        shared = self.inner[one] & self.inner[other]
        numbered = all(map(_has_digit, shared)) and not _has_digit(one + other)
        return len(shared) > 1 and not numbered

    def _require_no_hidden_pool(self, needs_pool: bool) -> None:
        sizes = Counter({top: self.sizes[top] for top in self.sizes.keys() - self.held_out})
        doubtful = [top for top in class_names(sizes) if role(top) == "likely pool"]
        if needs_pool and not self.has_pool and len(sizes) > 2:
            (top, size), (_, second) = sizes.most_common(2)
            if 3 * size > 2 * sizes.total() or (role(top) == "maybe pool" and size > second):
                doubtful.append(top)
        if doubtful and not self.named_pool:
            top = doubtful[0]
            typed = top if re.fullmatch(r"[\w-]+", top, re.ASCII) else "NAME"
            raise InputError(
                f"{top}/, with {sizes[top]:,} images, can be read in two ways. If they are the "
                f"unlabeled ones, add dataset.pool={typed}. If {top!r} is a class, add "
                "dataset.layout=classes"
            )


@cache
def role(folder: str) -> str | None:
    name = re.sub(r"[\W_]", "", folder.casefold())
    ending = "(set|data|images|photos|pool)?"
    return next((r for r, words in ROLES.items() if re.fullmatch(f"({words}){ending}", name)), None)


def _lies_in(path: Iterable[str], folder: str) -> bool:
    return f"/{folder}/" in f"/{'/'.join(path)}/"


def _has_digit(name: str) -> bool:
    return any(map(str.isdigit, name))
