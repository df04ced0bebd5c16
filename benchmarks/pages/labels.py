"""Tables on given labels that are wrong, or that depend on each other."""

from statistics import mean

from benchmarks.pages.adapt import PHOTOS, SPECIALIST
from benchmarks.pages.cells import Table
from benchmarks.processes import RESULTS
from benchmarks.tables import read_rows

CHANGES = {
    f"{kind} {percent}": f"{percent}% {how}"
    for kind, how in [("random", "at random"), ("similar", "to a similar class")]
    for percent in (5, 20)
}


def _mean(rows: list[dict[str, str]], key: str) -> float:
    return mean(float(row[key]) for row in rows)


def audit() -> Table:
    every, titles = read_rows(RESULTS / "audit.csv"), PHOTOS | SPECIALIST
    yield ["Set", *CHANGES.values(), "Seconds", "Flagged with none changed"]
    for name in [*dict.fromkeys(row["set"] for row in every), None]:
        rows = [row for row in every if name in (row["set"], None)]
        by_case = [[row for row in rows if row["case"] == case] for case in (*CHANGES, "clean 0")]
        cells = [
            f"{_mean(some, 'audit'):.2f}; {_mean(some, 'cleanlab'):.2f}" for some in by_case[:-1]
        ]
        seconds = f"{_mean(rows, 'audit_seconds'):.1f}; {_mean(rows, 'cleanlab_seconds'):.1f}"
        yield [
            titles.get(name, "All four"),
            *cells,
            seconds,
            f"{_mean(by_case[-1], 'flagged'):.1f}%",
        ]


def dependence() -> Table:
    every = read_rows(RESULTS / "dependence.csv")
    yield [
        "Labels",
        "Hidden",
        "Runs",
        "True error",
        "Estimate",
        "Interval's width",
        "Holds the true error",
    ]
    for title, is_video in {
        "**Frames of videos**": True,
        "**The seven other sets**": False,
    }.items():
        rows = [row for row in every if (row["set"] == "speed_signs") == is_video]
        for prefix, how in {"": "With their look-alikes", "plain_": "One by one"}.items():
            held = sum(
                float(r[f"{prefix}low"]) <= float(r["error"]) <= float(r[f"{prefix}high"])
                for r in rows
            )
            width = _mean(rows, f"{prefix}high") - _mean(rows, f"{prefix}low")
            figures = (
                f"{value:.1f}"
                for value in (_mean(rows, "error"), _mean(rows, f"{prefix}estimate"), width)
            )
            yield [title * (not prefix), how, str(len(rows)), *figures, str(held)]
