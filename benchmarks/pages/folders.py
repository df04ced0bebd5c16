"""Tables from results/folders_*.csv."""

from collections.abc import Callable, Collection
from statistics import mean

from benchmarks.pages.cells import NOT_RUN, Table, spread
from benchmarks.processes import RESULTS
from benchmarks.tables import read_rows

SPECIALIST = {"eurosat": "EuroSAT", "tiles": "Tiles", "coffee": "Coffee leaves"}
SPECIALIST |= {"plankton": "Plankton", "speed_signs": "Speed signs"}
PHOTOS = {"clothing": "Clothing", "trashnet": "TrashNet", "grocery": "Grocery"}
SETS = SPECIALIST | PHOTOS
CASES = {"4": "4", "16": "16", "long_tail": "Long tail", "dominant": "Dominant"}
METHODS = {"transfer": "The default", "adapt": "`adapt`", "frozen": "No patterns"}
METHODS |= {"logistic": "Logistic regression"}

Figures = dict[str, float]


def headline() -> Table:
    methods = ("transfer", "logistic")
    yield ["Images", *(METHODS[method] for method in methods)]
    for title, sets in [*((title, [name]) for name, title in SETS.items()), ("All eight", SETS)]:
        yield [title, *(cell("cases", method, sets, CASES) for method in methods)]


def cases() -> Table:
    def row(title: str, called: str, sets: Collection[str], of: Collection[str], by: str = ""):
        return [title, called, *(cell("cases", method + by, sets, of) for method in METHODS)]

    yield ["Set", "Labels a class", *METHODS.values()]
    for whole, sets in {"Specialist sets": SPECIALIST, "Photos": PHOTOS}.items():
        for name, title in sets.items():
            for case in (case for case in CASES if _rows("cases", [name], [case])):
                yield row(title * (case == "4"), CASES[case], [name], [case])
        yield row(f"**{whole}**", "Mean", sets, CASES)
        yield row("", "Balanced error", sets, CASES, "_by_class")
        yield row("", "1", sets, ["1"])


def choosing() -> Table:
    cases = [f"{way}/{count}" for count in (40, 100) for way in ("suggest", "random")]
    yield ["Set", "40 suggested", "40 at random", "100 suggested", "100 at random"]
    for name, title in SETS.items():
        yield [title, *(cell("choosing", "error", [name], [case]) for case in cases)]
    yield ["Tiles: defects found", *(cell("choosing", "found", ["tiles"], [c]) for c in cases)]


def estimates() -> Table:
    def row(title: str, rows: list[Figures], truth: str = "error", of: str = "") -> list[str]:
        said = [found for found in rows if found[f"{of}high"] - found[f"{of}low"] < 100]
        held = sum(found[f"{of}low"] <= found[truth] <= found[f"{of}high"] for found in said)
        width = _mean(said, lambda found: found[f"{of}high"] - found[f"{of}low"])
        errors = (
            _mean(said, lambda found, key=key: found[key]) for key in (truth, f"{of}estimate")
        )
        return [title, *errors, width, f"{held} of {len(said)}", str(len(rows) - len(said))]

    yield ["Labels", "True error", "Estimate", "Width", "Holds", "No estimate"]
    yield row("The cases above", _rows("cases", SETS, CASES), "transfer")
    for count in (60, 100):
        rows = _rows("choosing", SETS, [f"suggest/{count}"])
        yield row(f"{count} suggested", rows, "error_of_classed")
        yield row("The same, by their random checks alone", rows, "error_of_classed", "random_")
    yield row("Whole videos", _rows("dependence", SETS, ["videos/4", "videos/16"]))
    yield row("3 a class, with turned and darkened copies", _rows("dependence", SETS, ["copies/3"]))


def outliers() -> Table:
    measures = {"set_aside": "Given no class", "sure": "At 0.8 or more"}
    measures |= {"own_set_aside": "Other images given no class"}
    measures |= {"error": "Error on those", "predict_error": "As new images"}
    yield ["Images", *measures.values()]
    for case, title in {"rubbish": "From another set", "forgotten": "Of two lost classes"}.items():
        yield [title, *(cell("outliers", measure, PHOTOS, [case]) for measure in measures)]


def audit() -> Table:
    changes = {"random 5": "5%, at random", "random 20": "20%, at random"}
    changes |= {"similar 5": "5%, to a similar class", "similar 20": "20%, to a similar class"}
    yield ["Labels changed", "`audit`", "cleanlab", "Percent flagged"]
    for case, title in changes.items():
        found = (cell("audit", method, SETS, [case], 2) for method in ("audit", "cleanlab"))
        yield [title, *found, cell("audit", "flagged", SETS, [case])]
    yield ["None", "", "", cell("audit", "flagged", SETS, ["clean 0"])]


def _rows(part: str, sets: Collection[str], cases: Collection[str]) -> list[Figures]:
    return [
        {key: float(text) for key, text in row.items() if text and key not in ("set", "case")}
        for row in read_rows(RESULTS / f"folders_{part}.csv")
        if row["set"] in sets and row["case"] in cases
    ]


def cell(
    part: str,
    measure: str,
    sets: Collection[str],
    cases: Collection[str],
    digits: int = 1,
    most_seeds: int = 3,
) -> str:
    """The mean over the sets and cases, with its deviation over the seeds."""
    rows = _rows(part, sets, cases)
    seeds = sorted({row["seed"] for row in rows})[:most_seeds]
    return spread([mean(r[measure] for r in rows if r["seed"] == seed) for seed in seeds], digits)


def _mean(rows: list[Figures], figure: Callable[[Figures], float]) -> str:
    return f"{mean(map(figure, rows)):.1f}" if rows else NOT_RUN
