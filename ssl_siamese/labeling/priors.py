"""Bend a labeler's scores toward known class proportions."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ssl_siamese.errors import InputError
from ssl_siamese.labeling.guess import UNLABELED, Guess

STEPS = 100
# LLGC's scores are nearly flat, so their totals can match while the winners' counts do not.
SHARPNESS = 4
ODDS_STEPS, LONGEST_ODDS = 3, 20


def class_proportions(
    prior: str | Mapping[str, float] | None, classes: Sequence[str], given: Tensor
) -> Tensor | None:
    """Return the share of each class that ``pseudo_labels.class_prior`` asks for."""
    if prior is None:
        return None
    if isinstance(prior, Mapping):
        by_name = {str(name): float(share) for name, share in prior.items()}
        if by_name.keys() != set(classes):
            raise InputError(
                f"pseudo_labels.class_prior must name the classes {', '.join(classes)}, "
                f"not {', '.join(by_name)}"
            )
        shares = torch.tensor([by_name[name] for name in classes])
    elif prior == "given":
        shares = torch.bincount(given[given != UNLABELED]).float()
    else:
        shares = torch.ones(len(classes))
    return shares / shares.sum()


def owed_to_pool(proportions: Tensor, labels: Tensor) -> Tensor:
    """Return what the labeled rows lack of each class, for all rows to be in ``proportions``."""
    return (proportions * len(labels) - torch.bincount(labels[labels != UNLABELED])).clamp(min=1)


def match_proportions(guess: Guess, proportions: Tensor, pool: Tensor | bool = True) -> Guess:
    """Rescale each class's scores (Sinkhorn) until the pool's totals are in ``proportions``."""
    if guess.scores is None:
        raise InputError("pseudo_labels.class_prior needs a labeler whose result has scores")
    reached = (guess.confidence > 0) & pool
    if not reached.any():
        return guess
    scores = guess.scores[reached].clamp(min=1e-6) ** SHARPNESS
    target = proportions.to(scores) / proportions.sum()
    for _ in range(STEPS):
        scores *= target / scores.mean(dim=0)
        scores /= scores.sum(dim=1, keepdim=True)
    scores = normalize(scores ** (1 / SHARPNESS), p=1, dim=1)
    labels, confidence, all_scores = map(
        torch.clone, (guess.labels, guess.confidence, guess.scores)
    )
    confidence[reached], labels[reached] = scores.max(dim=1)
    all_scores[reached] = scores
    return Guess(labels, confidence, all_scores)


def favor_dominant(guess: Guess) -> Guess:
    """If one class has most of these guesses, weigh its scores by its odds against all others.

    A network trains on its classes equally, so a few of a large class's images among a rare
    class's pseudo-labels would draw in more with each round.
    """
    scores = guess.scores
    assert scores is not None
    weights = torch.ones_like(scores[0])
    for _ in range(ODDS_STEPS):
        counts = torch.bincount((scores * weights).argmax(dim=1), minlength=len(weights))
        odds = counts / (len(scores) - counts + 1)
        weights = odds.clamp(1, LONGEST_ODDS)
    return reweighted(guess, weights.log())


def reweighted(guess: Guess, offsets: Tensor) -> Guess:
    """Guess again, with ``offsets`` ``[classes]`` added to the logarithms of the scores."""
    assert guess.scores is not None
    scores = normalize(guess.scores.clamp(min=1e-30), p=1, dim=1)
    shares = torch.softmax(scores.log() + offsets, dim=1)
    # The confidence keeps its part for familiarity.
    confidence = guess.confidence * shares.amax(dim=1) / scores.amax(dim=1)
    return Guess(shares.argmax(dim=1), confidence.clamp(max=1), shares)
