"""Tables from results/accuracy.csv."""

from statistics import mean

from benchmarks.accuracy import TABLE
from benchmarks.pages.cells import Table, generation, spread
from benchmarks.rows import ABLATIONS, HARDER, ROWS
from benchmarks.tables import read_rows
from ssl_siamese.reporting.paper import TABLES

PUBLISHED_SEEDS = range(100)  # The others are for development.
LABELERS = {"knn": "1-NN", "llgc": "LLGC"}
DATASETS = {
    "mnist": "MNIST",
    "fashion_mnist": "Fashion-MNIST",
    "cifar10": "CIFAR-10",
    "svhn": "SVHN",
}
BEST_PUBLISHED = {
    "mnist": "0.80 (Bad GAN)",
    "fashion_mnist": "23.23 (the paper)",
    "cifar10": "3.81 (CRMatch)",
    "svhn": "1.91 (CRMatch)",
}
EQUAL_CLASSES = ("fashion_mnist",)
COST = ["Seeds", "Steps", "CPU minutes"]


def runs(row: str) -> list[dict[str, str]]:
    return [
        run for run in read_rows(TABLE) if run["row"] == row and int(run["seed"]) in PUBLISHED_SEEDS
    ]


def headline() -> Table:
    yield [
        "Data, labels",
        "The paper's best",
        *(f"`standard`, {title}" for title in LABELERS.values()),
        "`strong`",
    ]
    for dataset in ("mnist", "fashion_mnist", "cifar10"):
        ours = [*(_error(f"{dataset}/{name}") for name in LABELERS), _strong_error(dataset)]
        yield [_setting(dataset), _papers_best(dataset), *ours]


def study() -> Table:
    yield ["Data, labels", "Row", "The paper", "Ours", *COST, "Overrides"]
    for dataset in DATASETS:
        paper = TABLES[dataset]
        first_fit = _error(f"{dataset}/knn", "supervised_only_error")
        cells = [_quoted(paper.supervised), first_fit, "", "", "", "the first fit of any run"]
        yield [f"**{_setting(dataset)}**", "Supervised only", *cells]
        for name, title in (LABELERS | {"all_labels": "All labels"}).items():
            row = f"{dataset}/{name}"
            figures = [_quoted(getattr(paper, name)), _error(row), *_cost(row)]
            yield ["", title, *figures, f"`{ROWS[row]}`"]


def stand_in() -> Table:
    yield ["Labeler", "Supervised only", "Last fit", *COST]
    for name, title in LABELERS.items():
        row = f"stand_in/{name}"
        yield [title, _error(row, "supervised_only_error"), _error(row), *_cost(row)]


def strong() -> Table:
    yield [
        "Data, labels",
        "The paper's best",
        "Best published",
        "Supervised only",
        "`strong`",
        *COST,
    ]
    for dataset in DATASETS:
        row = f"{dataset}/strong"
        quoted = [_papers_best(dataset), BEST_PUBLISHED[dataset]]
        ours = [_error(row, "supervised_only_error"), _strong_error(dataset)]
        yield [_setting(dataset), *quoted, *ours, *_cost(row)]


def fixmatch() -> Table:
    yield ["CIFAR-10, 4,000", "Error", *COST, "Images trained on", "TFLOP"]
    for name in ("strong", "fixmatch"):
        row = f"cifar10/{name}"
        counts = [f"{mean(_values(row, column)):,.0f}" for column in ("images", "tflop")]
        yield [f"`{name}`", _error(row), *_cost(row), *counts]


def harder() -> Table:
    yield ["MNIST", "Supervised only", "`strong`", "Worst seed", "Overrides"]
    for name, (title, overrides) in HARDER.items():
        row = f"harder/{name}"
        worst = spread(sorted(_values(row, "test_error"))[-1:])
        yield [title, _error(row, "supervised_only_error"), _error(row), worst, f"`{overrides}`"]


def ablation() -> Table:
    whole = {run["seed"]: float(run["test_error"]) for run in runs("fashion_mnist/strong")}
    yield ["Without", "Error", "Beside the same seeds with it", "Seeds", "Overrides"]
    for name, (title, overrides) in ABLATIONS.items():
        row = f"ablation/{name}"
        changes = [float(run["test_error"]) - whole[run["seed"]] for run in runs(row)]
        change = f"{mean(changes):+.2f}" if changes else ""
        yield [title, _error(row), change, _cost(row)[0], f"`{overrides}`"]


def _values(row: str, column: str) -> list[float]:
    return [float(run[column]) for run in runs(row)]


def _error(row: str, column: str = "test_error") -> str:
    return spread(_values(row, column))


def _strong_error(dataset: str) -> str:
    return _error(f"{dataset}/strong") + " †" * (dataset in EQUAL_CLASSES)


def _cost(row: str) -> list[str]:
    if not (found := runs(row)):
        return [""] * len(COST)
    processor = found[0]["processor"]
    minutes = mean(int(run["cpu_seconds"]) for run in found if run["processor"] == processor) / 60
    time = f"{minutes:.1f} ({generation(processor)})"
    return [str(len(found)), f"{int(found[0]['steps']):,}", time]


def _setting(dataset: str) -> str:
    return f"{DATASETS[dataset]}, {TABLES[dataset].labels:,}"


def _papers_best(dataset: str) -> str:
    return f"{min(TABLES[dataset].knn, TABLES[dataset].llgc)[0]:.2f}"


def _quoted(figure: tuple[float, float]) -> str:
    return "{:.2f} ± {:.2f}".format(*figure)
