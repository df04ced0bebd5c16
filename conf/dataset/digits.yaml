# @package _global_
defaults: [_common]

dataset:
  _target_: ssl_siamese.data.Digits
  path: null
  n_labeled: 50

defaults_for: {dataset: digits}
