"""Finishing from the page: ``train`` and then ``sort``, each as the user would type it."""

import itertools
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from ssl_siamese.app.session import Session
from ssl_siamese.config.compose import quoted
from ssl_siamese.errors import InputError


class Finish:
    """``state`` has the ``stage`` (running, done or failed), the last ``line``, and the folders."""

    def __init__(self, session: Session) -> None:
        self.session, self.lock = session, threading.Lock()
        self.state: dict[str, Any] | None = None
        self.process: subprocess.Popen[str] | None = None
        labels = session.store.path.resolve()
        self.stem = labels.with_name(labels.stem.removesuffix("-labels"))
        self.results = Path(f"{self.stem}-results")

    def start(self, sort: bool) -> None:
        if len(self.session.store.classes) < 2:
            raise InputError("label images of two classes first")
        labels = self.session.store.snapshot()
        if self.lock.acquire(blocking=False):
            self._tell(stage="running", line="Starting", results=str(self.results), sorted=None)
            threading.Thread(target=self._work, args=[labels, sort], daemon=True).start()

    def stop(self) -> None:
        if self.process:
            self.process.terminate()

    def _work(self, labels: Path, sort: bool) -> None:
        store = self.session.store
        source, root = store.collection.source, store.collection.root.resolve()
        settings = self.session.setup.settings | {
            "dataset.path": root,
            "dataset.labels": labels,
            "dataset.layout": source.layout,
            "hydra.run.dir": self.results,
        }
        overrides = [f"{key}={quoted(str(value))}" for key, value in settings.items()]
        overrides.append(f"dataset.pool=[{','.join(map(quoted, source.pool or ()))}]")
        try:
            done = self._run("train", "dataset=folder", *overrides)
            if done and sort:
                # A new folder each time, or images would stay in their earlier classes too.
                endings = ("" if number == 1 else f"-{number}" for number in itertools.count(1))
                folders = (Path(f"{self.stem}-sorted{ending}") for ending in endings)
                target = next(folder for folder in folders if not folder.exists())
                done = self._run("sort", self.results / "labels.csv", root, "--to", target)
                self._tell(sorted=str(target))
            self._tell(stage="done" if done else "failed")
        except OSError as error:
            self._tell(stage="failed", line=str(error))
        finally:
            self.lock.release()

    def _run(self, *arguments: str | Path) -> bool:
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "ssl_siamese", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
        ) as self.process:
            for line in filter(None, map(str.strip, self.process.stdout or ())):
                self._tell(line=line)
        return self.process.returncode == 0

    def _tell(self, **news: Any) -> None:
        self.state = (self.state or {}) | news
        self.session.announce()
