"""How figures are written in a table."""

from collections.abc import Iterator, Sequence
from statistics import mean, stdev

# The heading, and then the rows.
Table = Iterator[list[str]]
NOT_RUN = "not run"


def spread(values: Sequence[float], digits: int = 2) -> str:
    """Return the mean, with the sample deviation if there is more than one value."""
    if not values:
        return NOT_RUN
    deviation = f" ± {stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{mean(values):.{digits}f}{deviation}"
