"""Which images a person should look at after a run."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ssl_siamese.data.corpus import Corpus
from ssl_siamese.labeling.suggestions import in_groups, suggest
from ssl_siamese.labeling.whitening import half_whiten
from ssl_siamese.training.cross_validation import nearer_to_another
from ssl_siamese.training.outcome import Outcome

# One suggestion in this many is drawn at random, for the estimate of the error.
RANDOM_EVERY = 3
MOST_GROUPS, IMAGES_A_GROUP = 6, 10
SURE = 0.8


class Advice:
    def __init__(self, corpus: Corpus, outcome: Outcome, seed: int) -> None:
        self.corpus, self.outcome, self.seed = corpus, outcome, seed
        self.labels, self.confidence = outcome.transduction()
        self.given = outcome.split.given.nonzero()[:, 0]
        # The embedding has flattened the clusters within a class, which the features still show.
        features = corpus.train.inputs if corpus.train.kind == "features" else outcome.embeddings
        self.points = half_whiten(features.cpu(), components=None)

    def label_next(self, count: int) -> list[tuple[int, str]]:
        """Return rows, each with how it was picked. No two are copies, or copies of a given one."""
        groups, strangers = self.corpus.groups, self.outcome.strangers
        free = (groups == torch.arange(len(groups))) & ~torch.isin(groups, groups[self.given])
        # First, so that the draw owes nothing to how hard an image is.
        chance = np.random.default_rng([self.seed, len(self.given)])
        drawn = chance.permutation((free & ~strangers).nonzero()[:, 0].numpy())
        drawn = drawn[: count // RANDOM_EVERY].tolist()
        free[drawn] = False
        leaders = [int(rows[0]) for rows in self.stranger_groups if free[rows[0]]][: count // 5]
        pool, wanted = (free & ~strangers).nonzero()[:, 0], count - len(drawn) - len(leaders)
        hard = suggest(self.points, pool, self.given, self.confidence, wanted).tolist()

        picks = [(row, "suggested") for row in hard + leaders]
        for number, row in enumerate(drawn, 1):  # Spaced evenly, as people stop part of the way.
            picks.insert(number * RANDOM_EVERY - 1, (row, "random"))
        return picks

    @cached_property
    def stranger_groups(self) -> list[Tensor]:
        """The images that fit no class, the largest group first, each led by its most typical."""
        rows = self.outcome.strangers.nonzero()[:, 0]
        count = min(MOST_GROUPS, 1 + len(rows) // IMAGES_A_GROUP)
        return [rows[group] for group in in_groups(self.points[rows], self.confidence[rows], count)]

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
        others = outcome.probabilities[rows].scatter(1, self.labels[rows, None], -1).argmax(dim=1)
        pairs = torch.stack([self.labels[rows], others], dim=1).sort(dim=1).values
        distinct = sorted(set(map(tuple, pairs.tolist())))
        found = [(a, b, rows[(pairs[:, 0] == a) & (pairs[:, 1] == b)]) for a, b in distinct]
        return sorted(found, key=lambda pair: len(pair[2]), reverse=True)
