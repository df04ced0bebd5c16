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
