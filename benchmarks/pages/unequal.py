"""The table from results/unequal.csv."""

from statistics import mean

from benchmarks.pages.accuracy import DATASETS, PUBLISHED_SEEDS
from benchmarks.pages.cells import NOT_RUN, Table
from benchmarks.tables import read_rows
from benchmarks.unequal import DOMINANT_CLASSES, METHODS, SHAPES, TABLE

TITLES = {"knn": "`standard`, 1-NN", "llgc": "`standard`, LLGC", "strong": "`strong`"}
MEASURES = ("error", "balanced_error")


def cases() -> Table:
    yield ["Data", "Pool", *(TITLES[method] for method in METHODS)]
    for dataset in DOMINANT_CLASSES:
        for number, (shape, title) in enumerate(SHAPES.items()):
            cells = [_change(_runs(f"/{dataset}/{shape}/{method}")) for method in METHODS]
            yield [f"**{DATASETS[dataset]}**" * (not number), title, *cells]
    yield ["**All**", "Mean", *(_change(_runs(f"/{method}")) for method in METHODS)]
    yield ["", "Worst change", *(_worst(_runs(f"/{method}")) for method in METHODS)]


def _runs(ending: str) -> list[dict[str, str]]:
    published = (run for run in read_rows(TABLE) if int(run["seed"]) in PUBLISHED_SEEDS)
    return [run for run in published if f"/{run['case']}".endswith(ending)]


def _change(runs: list[dict[str, str]]) -> str:
    def figure(column: str) -> str:
        return f"{mean(float(run[column]) for run in runs):.1f}"

    if not runs:
        return NOT_RUN
    return "{} → {} ({} → {})".format(
        *(figure(f"{fit}_{measure}") for measure in MEASURES for fit in ("first", "last"))
    )


def _worst(runs: list[dict[str, str]]) -> str:
    def rise(measure: str) -> float:
        return max(float(run[f"last_{measure}"]) - float(run[f"first_{measure}"]) for run in runs)

    return "{:+.1f} ({:+.1f})".format(*map(rise, MEASURES)) if runs else NOT_RUN
