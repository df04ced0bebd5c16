"""``ssl-siamese audit``: rank a folder's labels by how wrong they look."""

import logging
import time
from argparse import Namespace

from ssl_siamese.app.collection import Collection
from ssl_siamese.app.features import Setup
from ssl_siamese.cli.suggest import read_whole
from ssl_siamese.cli.terminal import logging_to_terminal
from ssl_siamese.data.classes import class_names
from ssl_siamese.data.sources.entries import CARRIED, mark_of
from ssl_siamese.errors import InputError
from ssl_siamese.evaluation.audit import audit
from ssl_siamese.io.ownership import require_own
from ssl_siamese.io.tables import headed, write_csv

log = logging.getLogger(__name__)

HEADER = ["file", "label", "guess", "score", "flagged", "picked", *CARRIED]


def run(options: Namespace) -> int:
    setup, out = Setup.of(options), options.out
    collection = Collection.read(
        options.folder, options.labels, options.layout, options.pool, is_labeled=True
    )
    # A wrong label in the test set misleads as much as any other.
    collection.ids = list(collection.listing.images)
    if len(class_names(entry.label for entry in collection.entries.values())) < 2:
        raise InputError(
            f"an audit needs labels of two classes, from folders in {options.folder} or --labels"
        )
    if options.labels and out.exists() and out.samefile(options.labels):
        raise InputError(f"--out and --labels are both {out}")
    require_own(out, headed(HEADER[:5]))
    out.parent.mkdir(parents=True, exist_ok=True)
    with logging_to_terminal():
        for note in collection.notes:
            log.info("%s", note)
        live = read_whole(collection, setup)
        corpus = live.labeled(collection.entries)
        corpus.label_counts()
        found, train, classes = audit(corpus, live.transducer.points), corpus.train, corpus.classes
        rows = []
        for row, guess, score, flagged in zip(*(column.tolist() for column in found), strict=True):
            name = train.ids[row]
            entry = collection.entries[name]._replace(mark=mark_of(collection.listing.images[name]))
            rows.append(
                [
                    name,
                    entry.label,
                    classes[guess],
                    round(score, 4),
                    flagged,
                    entry.picked,
                    *entry.carried(),
                ]
            )
        write_csv(out, HEADER, rows, "utf-8")
        log.info(f"{int(found.flagged.sum()):,} of {len(rows):,} labels look wrong: %s", out)
        log.info(f"Took {time.monotonic() - options.started:,.0f} s.")
    return 0
