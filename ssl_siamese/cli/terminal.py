"""Where the package's log goes: to the terminal, and to a run's folder."""

import io
import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import timedelta
from logging.handlers import MemoryHandler
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

log = logging.getLogger(__name__)

# Seconds between lines of progress.
FIRST_PAUSE, LONGEST_PAUSE = 3.0, 30.0
# Class names and paths are users' text, so nothing is read as markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


class _ConsoleHandler(logging.Handler):
    """Prints through the console, which keeps the progress bar below the lines."""

    def emit(self, record: logging.LogRecord) -> None:
        console.print(self.format(record))


class _FileHandler(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        raise  # A full disk ends the run with its cause, not with a traceback for every line.


class Heartbeat:
    """Logs how far long work is, now and then, where there is no bar to show it."""

    def __init__(self, has_bar: bool) -> None:
        self.has_bar, self.last, self.pause = has_bar, time.monotonic(), FIRST_PAUSE

    def __call__(self, text: str) -> None:
        if not self.has_bar and time.monotonic() - self.last >= self.pause:
            self.last, self.pause = time.monotonic(), min(1.5 * self.pause, LONGEST_PAUSE)
            log.info("%s", text)


@contextmanager
def counting(title: str, total: int, bar: bool = True) -> Iterator[Callable[[int], None]]:
    """Show a bar or log lines, and yield the function that moves them on."""
    heartbeat = Heartbeat(bar and console.is_terminal)
    with Progress(
        console=console,
        transient=True,
        disable=not heartbeat.has_bar,
        speed_estimate_period=600,  # A large backbone on a CPU moves the bar once in minutes.
    ) as bars:
        number = bars.add_task(title, total=total)

        def advance(count: int) -> None:
            bars.advance(number, count)
            task = bars.tasks[0]
            left = f", {timedelta(seconds=task.time_remaining)} left" if task.time_remaining else ""
            heartbeat(f"{title}: {task.completed:,.0f} of {total:,}{left}")

        yield advance


def hush_decoders() -> None:
    """This changes the whole process, so the library leaves it to the command line."""
    # Our own limit lies between Pillow's warning and its error.
    warnings.filterwarnings("ignore", message="Image size .* exceeds limit")
    # These remark on faulty metadata, without naming the file.
    warnings.filterwarnings("ignore", module=r"PIL\.(Tiff|Jpeg)ImagePlugin")
    for library in ("tifffile", "imagecodecs"):
        logging.getLogger(library).setLevel(logging.CRITICAL)


def survive_any_encoding() -> None:
    """Spell out what a pipe's encoding lacks, as Python does on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def logging_to_terminal(prefix: str = "") -> AbstractContextManager[None]:
    survive_any_encoding()  # A launcher's worker has its own streams.
    return _attached(_ConsoleHandler(), prefix.replace("%", "%%") + "%(message)s")


@contextmanager
def logging_to_file(path: Path) -> Iterator[Callable[[], None]]:
    """Hold the lines back until the yielded function is called: the folder may be refused."""
    held = MemoryHandler(capacity=0, flushOnClose=False)
    file = _FileHandler(path, encoding="utf-8", errors="backslashreplace", delay=True)
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))

    def start() -> None:
        held.setTarget(file)
        held.flush()

    with closing(file), _attached(held, "%(message)s"):
        yield start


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
