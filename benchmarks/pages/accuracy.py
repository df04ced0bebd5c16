"""Tables from results/accuracy.csv."""

from collections.abc import Container
from statistics import mean

from benchmarks.accuracy import TABLE
from benchmarks.pages.cells import Table, spread
from benchmarks.rows import ABLATIONS, FULL_READINGS, HARDER, MNIST_ABLATIONS, READINGS, ROWS
from benchmarks.tables import read_rows
from ssl_siamese.reporting.paper import TABLES

PUBLISHED_SEEDS, DEVELOPMENT_SEEDS = range(3), range(100, 1000)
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
EQUAL_CLASSES = ("fashion_mnist", "cifar10")
PROCESSORS = {
    "AMD EPYC family 25": "Zen 4",
    "AMD EPYC family 26": "Zen 5",
    "Intel(R) Xeon(R) Processor @ 2.60GHz family 6": "Ice Lake",
    "Intel(R) Xeon(R) Processor @ 2.00GHz family 6": "Skylake",
}
COST = ["Seeds", "Steps", "CPU minutes"]


def runs(row: str, seeds: Container[int] = PUBLISHED_SEEDS) -> list[dict[str, str]]:
    return [run for run in read_rows(TABLE) if run["row"] == row and int(run["seed"]) in seeds]


def headline() -> Table:
    yield ["Data, labels", "The paper's best", "`standard`, LLGC", "`strong`"]
    for dataset in ("mnist", "fashion_mnist", "cifar10"):
        ours = [_error(f"{dataset}/llgc"), _strong_error(dataset)]
        yield [_setting(dataset), _papers_best(dataset), *ours]


def study() -> Table:
    yield ["Data, labels", "Row", "The paper", "Ours", *COST, "Overrides"]
    for dataset in DATASETS:
        paper = TABLES[dataset]
        first_fit = _error(f"{dataset}/llgc", "supervised_only_error")
        cells = [_quoted(paper.supervised), first_fit, "", "", "", "the first fit of any run"]
        yield [f"**{_setting(dataset)}**", "Supervised only", *cells]
        for name, title in {"knn": "1-NN", "llgc": "LLGC", "all_labels": "All labels"}.items():
            row = f"{dataset}/{name}"
            figures = [_quoted(getattr(paper, name)), _error(row), *_cost(row)]
            yield ["", title, *figures, f"`{ROWS[row]}`"]


def readings() -> Table:
    yield ["Reading", "Supervised only", "Last fit", "Overrides"]
    for name, (title, overrides) in READINGS.items():
        errors = [
            _error(f"readings/{name}", column, DEVELOPMENT_SEEDS)
            for column in ("supervised_only_error", "test_error")
        ]
        yield [title, *errors, overrides and f"`{overrides}`"]


def best_reading() -> Table:
    yield ["Reading", "Supervised only", "LLGC", *COST, "Overrides"]
    for name, (title, overrides) in FULL_READINGS.items():
        row = f"fashion_mnist/{name}"
        errors = [_error(row, "supervised_only_error"), _error(row)]
        yield [title, *errors, *_cost(row), f"`{overrides}`"]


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


def ten_seeds() -> Table:
    found = runs("mnist/strong", range(10))
    yield ["Seed", *(run["seed"] for run in found)]
    yield ["Supervised only", *(f"{float(run['supervised_only_error']):.2f}" for run in found)]
    yield ["`strong`", *(f"{float(run['test_error']):.2f}" for run in found)]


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


def mnist_ablation() -> Table:
    seeds = range(100, 105)
    rows = {"Nothing": "mnist/strong"}
    rows |= {title: f"mnist_ablation/{name}" for name, (title, _) in MNIST_ABLATIONS.items()}
    yield ["Without", "Error", *(f"Seed {seed}" for seed in seeds)]
    for title, row in rows.items():
        yield [title, _error(row, seeds=seeds), *(_error(row, seeds=[seed]) for seed in seeds)]


def _values(row: str, column: str, seeds: Container[int] = PUBLISHED_SEEDS) -> list[float]:
    return [float(run[column]) for run in runs(row, seeds)]


def _error(row: str, column: str = "test_error", seeds: Container[int] = PUBLISHED_SEEDS) -> str:
    return spread(_values(row, column, seeds))


def _strong_error(dataset: str) -> str:
    return _error(f"{dataset}/strong") + " †" * (dataset in EQUAL_CLASSES)


def _cost(row: str) -> list[str]:
    if not (found := runs(row)):
        return [""] * len(COST)
    processor = found[0]["processor"]
    minutes = mean(int(run["cpu_seconds"]) for run in found if run["processor"] == processor) / 60
    time = f"{minutes:.1f} ({PROCESSORS.get(processor, processor)})"
    return [str(len(found)), f"{int(found[0]['steps']):,}", time]


def _setting(dataset: str) -> str:
    return f"{DATASETS[dataset]}, {TABLES[dataset].labels:,}"


def _papers_best(dataset: str) -> str:
    return f"{min(TABLES[dataset].knn, TABLES[dataset].llgc)[0]:.2f}"


def _quoted(figure: tuple[float, float]) -> str:
    return "{:.2f} ± {:.2f}".format(*figure)
