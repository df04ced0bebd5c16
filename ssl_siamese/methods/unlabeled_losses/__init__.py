"""What a step learns from unlabeled images. Each is called as ``loss(weak, strong, rows)``."""

from ssl_siamese.methods.unlabeled_losses.fixmatch import FixMatch
from ssl_siamese.methods.unlabeled_losses.freematch import FreeMatch
from ssl_siamese.methods.unlabeled_losses.mean_teacher import MeanTeacher
from ssl_siamese.methods.unlabeled_losses.pseudo_label import PseudoLabel

__all__ = ["FixMatch", "FreeMatch", "MeanTeacher", "PseudoLabel"]
