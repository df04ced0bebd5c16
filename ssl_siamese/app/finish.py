"""Finishing from the page: ``train`` and then ``sort``, each as the user would type it."""

import os
import re
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from ssl_siamese.app.session import Session
from ssl_siamese.config.compose import quoted
from ssl_siamese.data.images.pictures import open_picture
from ssl_siamese.errors import InputError
from ssl_siamese.experiments.runs.folder import RunFolder, exclusive
from ssl_siamese.experiments.runs.reruns import put_away

COUNTED = re.compile(r".*: ([\d,]+) of ([\d,]+)(, .* left)?")


class Finish:
    """``state`` has the ``stage`` (running, done or failed), the last ``line``, and the folders."""

    def __init__(self, session: Session) -> None:
        self.session, self.store, self.lock = session, session.store, threading.Lock()
        self.process: subprocess.Popen[str] | None = None
        self.news: dict[str, Any] = {}
        self.revision = -1

    @property
    def state(self) -> dict[str, Any] | None:
        return self.news | {"stale": self.revision != self.store.revision} if self.news else None

    def start(self, sort: bool, adapt: bool) -> None:
        if len(self.store.classes) < 2:
            raise InputError("label images of two classes first")
        if self.lock.acquire(blocking=False):
            self.news = {"results": str(self.store.results), "sorted": None, "unreadable": []}
            self._tell(stage="running", line="Starting", share=None)
            threading.Thread(target=self._work, args=[sort, adapt], daemon=True).start()

    def stop(self) -> None:
        if self.process:
            self.process.terminate()

    def _work(self, sort: bool, adapt: bool) -> None:
        store, stage = self.store, "failed"
        source, root = store.collection.source, store.collection.root.resolve()
        try:
            self._tell(unreadable=(unreadable := self._unreadable()))
            labels, self.revision = store.snapshot(without=unreadable)
            settings = self.session.setup.settings | {
                "dataset.path": root,
                "dataset.labels": labels,
                "dataset.layout": source.layout,
                "hydra.run.dir": store.results,
            }
            self._make_room(recipe := "adapt" if adapt else "transfer")
            overrides = [f"recipe={recipe}"]
            overrides += [f"{key}={quoted(str(value))}" for key, value in settings.items()]
            overrides.append(f"dataset.pool=[{','.join(map(quoted, source.pool or ()))}]")
            if bands := self.session.setup.bands:
                overrides.append(f"dataset.bands={list(bands)}")
            done = self._run("train", "dataset=folder", *overrides)
            if done and sort:
                done = self._run("sort", store.results / "labels.csv", root, "--to", store.sorted)
                self._tell(sorted=str(store.sorted))
            stage = "done" if done else stage
            if done and adapt:
                self.session.take_up_patterns()
        except (OSError, InputError) as error:
            self._tell(line=str(error))
        finally:
            self.lock.release()
            self._tell(stage=stage)

    def _make_room(self, recipe: str) -> None:
        """A run refuses the folder of another recipe, so those results become an earlier round."""
        folder = RunFolder(self.store.results)
        if (
            folder.job.exists()
            and folder.has_progress
            and folder.read_job().choices["recipe"] != recipe
        ):
            with exclusive(folder.path):
                put_away(folder, None)

    def _unreadable(self) -> list[str]:
        """Return the labeled images that ``train`` would refuse."""
        live, images, found = self.session.live, self.store.collection.listing.images, []
        for name, entry in self.store.entries.items():
            if entry.label and not (live and name in live.row_of):
                try:
                    open_picture(images[name], 32, self.session.reading)
                except InputError:
                    found.append(name)
        return found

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
                share = None
                if found := COUNTED.fullmatch(line):
                    done, total = (int(number.replace(",", "")) for number in found.group(1, 2))
                    share = done / max(1, total)
                self._tell(line=line, share=share)
        return self.process.returncode == 0

    def _tell(self, **news: Any) -> None:
        self.news = self.news | news
        self.session.announce()
