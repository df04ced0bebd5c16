"""Every process of a run but the first. It is told the settings, trains, and writes nothing."""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ssl_siamese.cli.messages import expected_cause
from ssl_siamese.sweeps.places import Place
from ssl_siamese.sweeps.workers import exit_with_parent


def follow(place: Place, meeting_file: str | None = None) -> None:
    from ssl_siamese.cli import teamwork, work  # Here, so that a child watches its parent at once.

    with teamwork.team_at(place, meeting_file) as team:
        work.assist(team, place)


@contextmanager
def refusing_together(place: Place) -> Iterator[None]:
    """If the leader fails before the processes have met, it meets those that wait, to say so."""
    try:
        yield
    except Exception:
        if place.port is None:
            raise
        from ssl_siamese.cli.teamwork import team_at

        with team_at(place):
            raise


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too.
    parent, own, file = json.loads(sys.argv[1])
    exit_with_parent(parent)
    try:
        follow(Place(**own), file)
    except Exception as error:
        if expected_cause(error) is None:
            raise
        sys.exit(1)  # The leader names the cause.
