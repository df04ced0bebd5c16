"""Tables of a model at work, from results/folders_*.csv."""

from benchmarks.pages.cells import Table
from benchmarks.pages.folders import SETS, SPECIALIST, cell


def _by_set(
    part: str, case: str, columns: dict[str, str], sets: dict[str, str], digits: int = 1
) -> Table:
    yield ["Set", *columns.values()]
    for title, names in [*((title, [name]) for name, title in sets.items()), ("All", sets)]:
        yield [
            title,
            *(cell(part, key, names, [case], 2 if key == "auroc" else digits) for key in columns),
        ]


def explaining() -> Table:
    columns = {"moved": "Beats the same shape, moved", "scattered": "Beats scattered patches"}
    return _by_set("explaining", "covered", columns, SPECIALIST, 0)


def peaks() -> Table:
    yield ["The map's peak", "The picture's centre", "Time, in predictions"]
    places = (cell("explaining", key, ["tiles"], ["covered"], 0) for key in ("peak", "centre"))
    yield [*places, cell("explaining", "time", SPECIALIST, ["covered"], 2)]


def drift() -> Table:
    columns = {key: key.capitalize() for key in ("darkened", "blurred", "tinted", "unchanged")}
    return _by_set("drift", "batches", columns, SPECIALIST, 0)


def forgotten() -> Table:
    columns = {"auroc": "AUROC of novelty", "among_top_tenth": "Novelty of 0.9 or more"}
    return _by_set("forgotten", "one class", columns | {"no_class": "Given no class"}, SETS, 0)


def recall() -> Table:
    columns = {"images": "Images of the class", "plain": "Guessed alone", "recall": "Recall"}
    columns |= {"deviation": "Its deviation", "lowest_twentieth": "1 split in 20 is below"}
    return _by_set("recall", "0.95", columns | {"reviewed": "Reviewed"}, SPECIALIST)


def good_only() -> Table:
    yield ["Set", "In the pool", "As new images", "A quarter of those, seed 0", "PatchCore on that"]
    for name in ("tiles", "coffee"):
        whole = (cell("good_only", "auroc", [name], [case], 3) for case in ("pool", "new"))
        both = (
            cell(part, "auroc", [name], ["quarter"], 3, 1) for part in ("good_only", "patchcore")
        )
        yield [SETS[name], *whole, *both]
