# @package _global_
selector:
  _target_: ssl_siamese.labeling.Threshold
  confidence: 0.9

preset:
  llgc:
    confidence: share  # A score's size means little on its own.
