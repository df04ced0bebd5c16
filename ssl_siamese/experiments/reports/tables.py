"""The summary's table as text, Markdown, LaTeX and CSV."""

import re
from collections.abc import Callable
from pathlib import Path

from ssl_siamese.config.identity import is_under
from ssl_siamese.experiments.reports.paper import paper_error
from ssl_siamese.experiments.reports.runs import Run
from ssl_siamese.experiments.reports.summary import Group, Spread, Summary
from ssl_siamese.io.tables import write_csv


def _paper(group: Group) -> Spread | None:
    figure = paper_error(group.runs[0])
    return Spread(*figure) if figure else None


def _cross_validated(group: Group) -> Spread | None:
    return Spread.of([(run.result["cross_validation"] or {}).get("error") for run in group.runs])


# The name in summary.csv, the heading, and the value.
MEASURES: list[tuple[str, str, Callable[[Group], Spread | None]]] = [
    ("supervised_only_error", "supervised-only %", lambda g: g.spread("supervised_only_error")),
    ("test_error", "test error %", lambda g: g.spread("test_error")),
    ("paper_error", "paper % (quoted)", _paper),
    ("validation_error", "validation error %", lambda g: g.spread("validation_error")),
    ("cross_validated_error", "cross-validated error %", _cross_validated),
]
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "–": "--"}
LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}


def setting_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return "–" if value is None else str(value)


def cells(summary: Summary) -> list[list[str]]:
    """Return the heading and the rows, without the measures that no group has."""
    shown = [(title, of) for _, title, of in MEASURES if any(map(of, summary.groups))]
    return [[*summary.keys, "n", *(title for title, _ in shown), "seconds"]] + [
        [
            *map(setting_text, group.values.values()),
            str(len(group.runs)),
            *(str(of(group) or "–") for _, of in shown),
            f"{_waited(group):.0f}",
        ]
        for group in summary.groups
    ]


def notes(summary: Summary) -> list[str]:
    """Say which figures had help from outside the labels."""
    found = []
    for help_from, had_it in {
        "a backbone's pretrained weights": lambda run: run.result["pretrained"],
        "known class proportions": _has_prior,
    }.items():
        if any(used := [had_it(group.runs[0]) for group in summary.groups]):
            found.append(f"{'These figures' if all(used) else 'Some rows'} use {help_from}.")
    return found


def _has_prior(run: Run) -> bool:
    """A share for each class is stored as a key for each class."""
    settings = run.job.settings
    return any(settings[key] for key in settings if is_under(key, "pseudo_labels.class_prior"))


def as_markdown(summary: Summary, escape: bool = True) -> str:
    rows = cells(summary)
    if escape:
        rows = [[re.sub(r"[\\|*<>\[\]`]", r"\\\g<0>", cell) for cell in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def as_latex(summary: Summary) -> str:
    heading, *rows = (
        " & ".join(cell.translate(str.maketrans(LATEX)) for cell in row) + r" \\"
        for row in cells(summary)
    )
    columns = ("l" * len(summary.keys)).ljust(len(cells(summary)[0]), "r")
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", heading, r"\hline", *rows, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}"])


def write_summary_csv(path: Path, summary: Summary) -> None:
    measures = [f"{name}_{part}" for name, _, _ in MEASURES for part in ("mean", "std")]
    rows = (
        [
            *group.values.values(),
            len(group.runs),
            *(number for _, _, of in MEASURES for number in of(group) or (None, None)),
            _seconds(group),
            _waited(group),
        ]
        for group in summary.groups
    )
    write_csv(path, [*summary.keys, "n", *measures, "seconds_mean", "waited_mean"], rows)


def _seconds(group: Group) -> float:
    return sum(run.result["seconds"] for run in group.runs) / len(group.runs)


def _waited(group: Group) -> float:
    return sum(run.job.waited or run.result["seconds"] for run in group.runs) / len(group.runs)
