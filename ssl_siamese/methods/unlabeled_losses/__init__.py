"""What a step learns from unlabeled images. Each is called as ``loss(weak, strong, rows)``."""

from ssl_siamese.methods.unlabeled_losses.fixmatch import FixMatch

__all__ = ["FixMatch"]
