"""The page's work in the background: one thread reads images, and one follows the labels."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from ssl_siamese.app.features import Setup, growing_corpus, with_patterns
from ssl_siamese.app.live import Answer, Live
from ssl_siamese.app.store import LabelStore
from ssl_siamese.data.cache.feature_cache import FeatureCache
from ssl_siamese.errors import InputError

log = logging.getLogger(__name__)

QUEUE = 12


class Latest(NamedTuple):
    live: Live
    answer: Answer


class _OvertakenError(Exception):
    """There are newer labels."""


class Session:
    """No request waits for these threads: it gets the ``latest`` that there is.

    Attributes:
        version: Rises whenever the page should look again.
        guessed_at: Rises whenever there are new guesses.
        trouble: Why a table that the user has edited cannot be read.
        checked: The last answer whose folds were finished.
        progress: The ``title``, ``done`` and ``total`` of the reading, until it ends.
    """

    def __init__(self, store: LabelStore, setup: Setup) -> None:
        self.store, self.setup, self.version = store, setup, 0
        self.live: Live | None = None
        self.latest: Latest | None = None
        self.checked: Answer | None = None
        self.progress: dict[str, Any] | None = {"title": "Starting", "done": 0, "total": 0}
        self.error: str | None = None
        self.stale, self.stopped = threading.Event(), threading.Event()
        self.answered: object = None
        self.guessed_at, self.trouble = 0, ""
        self.reading = setup.reading_of(store.collection)
        self.threads = [
            threading.Thread(target=self._guarded, args=[work], daemon=True)
            for work in (self._read, self._follow)
        ]

    def start(self) -> None:
        for thread in self.threads:
            thread.start()

    def join(self) -> None:
        """A thread that is inside torch when Python ends would abort the process."""
        self.stop()
        for thread in self.threads:
            thread.join(timeout=10)

    def stop(self) -> None:
        self.stopped.set()
        self.stale.set()

    def changed(self) -> None:
        """Have the guesses follow the store."""
        self.stale.set()
        self.announce()

    def take_up_edits(self) -> None:
        try:
            is_new, trouble = self.store.refresh(), self.store.given.trouble
        except (InputError, OSError) as error:
            trouble, is_new = str(error), False
        if is_new or trouble != self.trouble:
            self.trouble = trouble
            self.changed()

    def take_up_patterns(self) -> None:
        """Go on from the features that a run has left in the cache."""
        if not (
            self.progress or self.stopped.is_set() or (self.live and self.live.corpus.n_patterns)
        ):
            self.threads.append(
                threading.Thread(target=self._guarded, args=[self._adapt], daemon=True)
            )
            self.threads[-1].start()

    def _adapt(self) -> None:
        assert self.live is not None
        collection, setup = self.store.collection, self.setup
        backbone = setup.backbone_for(collection.files, self.reading)
        cache = FeatureCache(setup.cache.folder)  # A new one sees the files as the run has.
        if corpus := with_patterns(self.live.corpus, collection, backbone, cache):
            self.live = Live(corpus, setup.recipe)
            self.stale.set()

    def announce(self) -> None:
        self.version += 1

    @property
    def is_current(self) -> bool:
        return self.answered is self.store.entries

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            with suppress(_OvertakenError):
                work()
        except Exception as error:  # The page would otherwise wait for ever.
            self.error = str(error) or type(error).__name__
            log.error("error: %s", self.error, exc_info=not isinstance(error, InputError | OSError))
            self.announce()

    def _read(self) -> None:
        store = self.store
        for corpus in growing_corpus(
            store.collection, [*store.entries], self.setup, self.reading, self._counting
        ):
            self.live = Live(corpus, self.setup.recipe)
            self.stale.set()
        self.progress = None
        self.announce()

    @contextmanager
    def _counting(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        self.progress = progress = {"title": title, "done": 0, "total": total}

        def advance(count: int) -> None:
            if self.stopped.is_set():
                raise _OvertakenError
            progress["done"] += count  # type: ignore[operator]
            self.announce()

        advance(0)
        yield advance

    def _follow(self) -> None:
        while self.stale.wait() and not self.stopped.is_set():
            self.stale.clear()
            if (live := self.live) is None:
                continue
            entries = self.store.entries
            self.latest, self.answered = Latest(live, live.answer(entries, QUEUE)), entries
            self.guessed_at += 1
            self.announce()
            with suppress(_OvertakenError):
                self.checked = live.checked(self.latest.answer, self._give_way)
                self.latest = Latest(live, self.checked)
                self.guessed_at += 1
                self.announce()

    def _give_way(self) -> None:
        if self.stale.is_set():
            raise _OvertakenError
