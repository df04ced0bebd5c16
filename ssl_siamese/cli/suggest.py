"""``ssl-siamese suggest``: the labeling page's choices, as a CSV."""

import logging
from argparse import Namespace
from collections import deque

from ssl_siamese.app.collection import Collection
from ssl_siamese.app.features import Setup, growing_corpus
from ssl_siamese.app.live import Live
from ssl_siamese.cli.terminal import counting, logging_to_terminal
from ssl_siamese.data.classes import require_one_spelling
from ssl_siamese.data.sources.entries import CARRIED, NOTHING, Entry, mark_of
from ssl_siamese.errors import require_integer
from ssl_siamese.io.ownership import require_own, write_keeping
from ssl_siamese.io.tables import as_csv, headed

log = logging.getLogger(__name__)

HEADER = ["file", "label", "guess", "picked", *CARRIED]


def run(options: Namespace) -> int:
    require_integer("--count", options.count)
    setup = Setup.of(options)
    out = options.out
    collection = Collection.read(options.folder, options.labels, options.layout, options.pool)
    # The last round's file, filled in, may take the next round: its labels are carried on.
    is_input = options.labels and out.exists() and out.samefile(options.labels)
    if not (is_input and headed(["file"])(out.read_bytes())):
        require_own(out, headed(HEADER[:5]))
    out.parent.mkdir(parents=True, exist_ok=True)
    with logging_to_terminal():
        for note in collection.notes:
            log.info("%s", note)
        if collection.given:
            collection.given.keep_news()
        answer = read_whole(collection, setup).answer(collection.entries, options.count)
        ids, names, guesses = (
            answer.corpus.train.ids,
            [*answer.corpus.classes, ""],
            answer.guesses[1],
        )
        images, entries = collection.listing.images, collection.entries
        rows = [
            (
                ids[row],
                "",
                names[guesses[row]],
                how,
                *Entry(group=entries.get(ids[row], NOTHING).group).carried(),
            )
            for row, how in answer.picks
        ]
        for name, entry in entries.items():
            if entry.answer:
                rows.append(
                    (
                        name,
                        entry.label,
                        "",
                        entry.picked,
                        *entry._replace(mark=mark_of(images[name])).carried(),
                    )
                )
        write_keeping(out, as_csv(HEADER, rows, "utf-8-sig"))
        log.info("Fill in the first %d labels of %s, from the top.", len(answer.picks), out)
    return 0


def read_whole(collection: Collection, setup: Setup) -> Live:
    require_one_spelling(entry.label for entry in collection.entries.values())
    parts = growing_corpus(collection, [], setup, setup.reading_of(collection), counting)
    return Live(deque(parts, maxlen=1)[0], setup.recipe)
