# @package _global_
model:
  _target_: ssl_siamese.models.LinearHead
  dimensions: 64

defaults_for: {model: linear}
