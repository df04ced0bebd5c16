"""Which images a person should look at after a run."""

import torch
from torch import Tensor

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.data.split import rows_of
from ssl_siamese.evaluation.cross_validation import nearer_to_another
from ssl_siamese.labeling.suggestions import Suggester
from ssl_siamese.methods.outcome import Outcome

# One suggestion in this many is drawn at random, for the estimate of the error.
RANDOM_EVERY = 3
MOST_GROUPS = 6
SURE = 0.8


class Advice:
    def __init__(self, corpus: Corpus, outcome: Outcome, seed: int) -> None:
        self.outcome, self.given = outcome, rows_of(outcome.split.given)
        self.known = rows_of((corpus.train.answers >= 0) | corpus.train.with_status("skipped"))
        self.labels, self.confidence = outcome.transduction()
        self.suggester = Suggester(outcome.points(), corpus.groups, seed)

    def label_next(self, count: int) -> list[tuple[int, str]]:
        """Return rows, each with how it was picked. People stop early, so the random are spaced."""
        kinds = ["suggested" if at % RANDOM_EVERY else "random" for at in range(1, count + 1)]
        return self.suggester.pick(self.known, self.outcome.predictions, kinds)

    def stranger_groups(self) -> list[Tensor]:
        rows = rows_of(self.outcome.strangers)
        return self.suggester.in_groups(rows, self.confidence, MOST_GROUPS)

    def suspects(self) -> tuple[Tensor, Tensor]:
        """Return the given rows that look like another class, worst first, and every guess."""
        distances, found = self.outcome.distances.clone(), self.outcome.held_out
        if found:  # A network learns its own labels, wrong ones too.
            distances[found.rows] = found.distances
            return found.suspects(), distances.argmin(dim=1)
        labels = self.outcome.split.labels[self.given]
        return self.given[nearer_to_another(distances[self.given], labels)], distances.argmin(dim=1)

    def confused_pairs(self) -> list[tuple[int, int, Tensor]]:
        """Return two classes with the doubtful images that lie between them, the most first."""
        outcome = self.outcome
        doubtful = ~outcome.split.given & ~outcome.strangers & (self.confidence < SURE)
        rows = doubtful.nonzero()[:, 0]
        rows = rows[self.confidence[rows].argsort(stable=True)]
        others = (
            outcome.predictions.probabilities[rows]
            .scatter(1, self.labels[rows, None], -1)
            .argmax(dim=1)
        )
        pairs = torch.stack([self.labels[rows], others], dim=1).sort(dim=1).values
        distinct = sorted(set(map(tuple, pairs.tolist())))
        found = [(a, b, rows[(pairs[:, 0] == a) & (pairs[:, 1] == b)]) for a, b in distinct]
        return sorted(found, key=lambda pair: len(pair[2]), reverse=True)
