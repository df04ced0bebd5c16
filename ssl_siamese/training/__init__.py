"""The loop: fit, pseudo-label, repeat."""

from ssl_siamese.training.settings import PseudoLabels, Training

__all__ = ["PseudoLabels", "Training"]
