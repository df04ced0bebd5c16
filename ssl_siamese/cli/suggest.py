"""``ssl-siamese suggest``: the labeling page's choices, as a CSV."""

import logging
from argparse import Namespace
from collections import deque

from ssl_siamese.app.collection import Collection
from ssl_siamese.app.features import Setup, growing_corpus
from ssl_siamese.app.live import Live
from ssl_siamese.cli.terminal import counting, logging_to_terminal
from ssl_siamese.errors import require_integer
from ssl_siamese.io.ownership import require_own, write_keeping
from ssl_siamese.io.tables import as_csv, headed

log = logging.getLogger(__name__)

HEADER = ["file", "label", "guess", "picked", "status"]


def run(options: Namespace) -> int:
    require_integer("--count", options.count)
    setup = Setup(options.backbone, options.data_dir, options.device, options.precision)
    out = options.out
    collection = Collection.read(options.folder, options.labels, options.layout, options.pool)
    # The last round's file, filled in, may take the next round: its labels are carried on.
    is_input = options.labels and out.exists() and out.samefile(options.labels)
    if not (is_input and headed(["file"])(out.read_bytes())):
        require_own(out, headed(HEADER))
    out.parent.mkdir(parents=True, exist_ok=True)
    with logging_to_terminal():
        for note in collection.notes:
            log.info("%s", note)
        (corpus,) = deque(growing_corpus(collection, [], setup, counting), maxlen=1)
        answer = Live(corpus, setup.recipe).answer(collection.entries, options.count)
        ids, names, guesses = corpus.train.ids, [*answer.corpus.classes, ""], answer.guesses[1]
        rows = [(ids[row], "", names[guesses[row]], how, "") for row, how in answer.picks]
        rows += [(name, e.label, "", e.picked, e.status) for name, e in collection.entries.items()]
        write_keeping(out, as_csv(HEADER, rows, "utf-8-sig"))
        log.info("Fill in the first %d labels of %s, from the top.", len(answer.picks), out)
    return 0
