"""Tables from results/transfer.csv."""

from statistics import mean

from benchmarks.pages.cells import Table, spread
from benchmarks.processes import RESULTS
from benchmarks.tables import read_rows

SETTINGS = {
    "10_labels": "10 labels",
    "40_labels": "40 labels",
    "250_labels": "250 labels",
    "imbalance": "40 labels, classes 10 to 1",
    "all_images": "40 labels, all 50,000 images",
}


def values(setting: str, measure: str) -> list[float]:
    """Return a value for each seed."""
    return [float(row["percent"]) for row in _rows(setting) if row["measure"] == measure]


def errors() -> Table:
    measures = {
        "supervised_only": "Supervised only",
        "logistic_regression": "Logistic regression",
        "label_spreading": "`LabelSpreading`",
        "no_prior": "`transfer`",
        "equal_prior": "`transfer`, equal classes †",
    }
    yield ["", *measures.values()]
    for setting, title in SETTINGS.items():
        yield [title, *(spread(values(setting, measure)) for measure in measures)]


def estimates() -> Table:
    yield ["", "Estimate [95% interval], for each seed", "The pool's true error"]
    for setting, title in SETTINGS.items():
        columns = [values(setting, f"estimate{end}") for end in ("", "_low", "_high")]
        if columns[0]:
            each = ("{:.1f} [{:.1f}, {:.1f}]".format(*seed) for seed in zip(*columns, strict=True))
            true = (f"{error:.1f}" for error in values(setting, "pool_error"))
            yield [title, "; ".join(each), "; ".join(true)]


def suggestions() -> Table:
    yield ["Labels", "Suggested", "Random", "Seeds on which suggested is better"]
    for number in _suffixes("suggestions", "random_"):
        ours, random = (values("suggestions", f"{way}_{number}") for way in ("suggested", "random"))
        wins = sum(a < b for a, b in zip(ours, random, strict=True))
        better = f"{wins} of {len(ours)}" if int(number) else ""
        yield [str(20 + 10 * int(number)), spread(ours), spread(random), better]


def confidence() -> Table:
    floors = _suffixes("40_labels", "kept_")
    yield ["", *(f"At least {floor}" for floor in floors)]
    for setting, title in SETTINGS.items():
        if _rows(setting):
            yield [title, *(_above_floor(setting, floor) for floor in floors)]


def _above_floor(setting: str, floor: str) -> str:
    kept, right, said = (
        mean(values(setting, f"{name}_{floor}")) for name in ("kept", "right", "confidence")
    )
    return f"{kept:.0f}: {right:.1f} ({said:.1f})"


def _rows(setting: str) -> list[dict[str, str]]:
    return [row for row in read_rows(RESULTS / "transfer.csv") if row["setting"] == setting]


def _suffixes(setting: str, prefix: str) -> list[str]:
    measures = {row["measure"] for row in _rows(setting)}
    return sorted(name.removeprefix(prefix) for name in measures if name.startswith(prefix))
