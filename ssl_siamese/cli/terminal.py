"""Where the package's log goes: to the terminal, and to a run's folder."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

# Class names and paths are users' text, so nothing is read as markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


class _ConsoleHandler(logging.Handler):
    """Prints through the console, which keeps the progress bar below the lines."""

    def emit(self, record: logging.LogRecord) -> None:
        console.print(self.format(record))


class _FileHandler(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        raise  # A full disk ends the run with its cause, not with a traceback for every line.


@contextmanager
def counting(title: str, total: int, bar: bool = True) -> Iterator[Callable[[int], None]]:
    """Show a bar, and yield the function that moves it on."""
    with Progress(
        console=console,
        transient=True,
        disable=not (bar and console.is_terminal),
        speed_estimate_period=600,  # A large backbone on a CPU moves the bar once in minutes.
    ) as bars:
        task = bars.add_task(title, total=total)
        yield lambda count: bars.advance(task, count)


def logging_to_terminal(prefix: str = "") -> AbstractContextManager[None]:
    return _attached(_ConsoleHandler(), prefix.replace("%", "%%") + "%(message)s")


def logging_to_file(path: Path) -> AbstractContextManager[None]:
    handler = _FileHandler(path, encoding="utf-8", errors="backslashreplace")
    return _attached(handler, "%(asctime)s %(message)s")


@contextmanager
def _attached(handler: logging.Handler, pattern: str) -> Iterator[None]:
    logger = logging.getLogger("ssl_siamese")
    level, propagate = logger.level, logger.propagate
    handler.setFormatter(logging.Formatter(pattern))
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
        handler.close()
