"""Every process of a run but the first. It is told the settings, trains, and writes nothing."""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ssl_siamese.cli.messages import expected_cause
from ssl_siamese.distributed.topology import Topology
from ssl_siamese.experiments.sweeps.workers import exit_with_parent


def follow(topology: Topology, meeting_file: str | None = None) -> None:
    # Here, so that a child watches its parent at once.
    from ssl_siamese.cli import work
    from ssl_siamese.distributed.launch import join_processes

    with join_processes(topology, meeting_file) as processes:
        work.assist(processes, topology)


@contextmanager
def refusing_together(topology: Topology) -> Iterator[None]:
    """If the leader fails before the processes have met, it meets those that wait, to say so."""
    try:
        yield
    except Exception:
        if topology.port is None:
            raise
        from ssl_siamese.distributed.launch import join_processes

        with join_processes(topology):
            raise


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too.
    parent, own, file = json.loads(sys.argv[1])
    exit_with_parent(parent)
    try:
        follow(Topology(**own), file)
    except Exception as error:
        if expected_cause(error) is None:
            raise
        sys.exit(1)  # The leader names the cause.
