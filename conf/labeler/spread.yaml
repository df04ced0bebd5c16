# @package _global_
labeler:
  _target_: ssl_siamese.Spread
  alpha: 0.95
  sigma: 4
  neighbors: 12
  init: zeros
  confidence: share
  balance: 0

defaults_for: {labeler: spread}
