"""The labeling page's server, as a browser meets it."""

import json
import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

LABELS, BEFORE_THE_MAP = 100, 15
# So that a label often arrives while the folds of the last one are running.
PAUSES = (0, 0.05, 0.15, 0.4)


def label(count: int) -> tuple[float, float]:
    """Return the median and the longest time from a label to the guesses that follow from it."""
    with _served(count) as page:
        times = _clicks(page, lambda click: click < LABELS)
    return statistics.median(times), max(times)


def mapped(count: int) -> tuple[float, float]:
    """Return how long the map takes while a label comes each second, and their median time."""
    with _served(count) as page:
        _clicks(page, lambda click: click < BEFORE_THE_MAP)
        started = time.perf_counter()
        times = _clicks(page, lambda click: time.sleep(bool(click)) or not page.ask("map"))
        return time.perf_counter() - started, statistics.median(times)


@contextmanager
def _served(count: int) -> Iterator["Page"]:
    Path(f"digits-{count}-labels.csv").unlink(missing_ok=True)
    options = ["--backbone", "backbone", "--data-dir", ".", "--port", "0", "--no-browser"]
    command = [sys.executable, "-m", "ssl_siamese", "label", f"digits-{count}", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
        try:
            found = (re.search(rb"http://\S+", line) for line in server.stdout)
            yield Page(next(filter(None, found))[0].decode())
        finally:
            server.send_signal(signal.SIGINT)
            server.communicate()


class Page:
    def __init__(self, address: str) -> None:
        self.address, self.opener = address, build_opener(ProxyHandler({}))

    def ask(self, path: str, body: object = None) -> Any:
        return json.load(self.opener.open(self.address + path, body and json.dumps(body).encode()))

    def wait(self, condition: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
        state = self.ask("state")
        while not condition(state):
            if state["error"]:
                raise SystemExit(state["error"])
            state = self.ask(f"state?after={state['version']}")
        return state


def _clicks(page: Page, goes_on: Callable[[int], bool]) -> list[float]:
    page.wait(lambda state: not state["progress"])
    state, times = page.wait(lambda state: state["current"] and state["next"]), []
    for click in takewhile(goes_on, range(10 * LABELS)):
        number, *_, how = state["next"][0]
        digit = page.ask(f"name/{number}")[0]
        time.sleep(PAUSES[click % len(PAUSES)])
        started = time.perf_counter()
        page.ask("label", {"images": [[number, "", "", digit]], "picked": how, "new": True})
        state = page.wait(lambda state: state["current"])
        times.append(time.perf_counter() - started)
    return times
