# @package _global_
defaults: [_common]

dataset:
  _target_: ssl_siamese.data.Digits
  n_labeled: 50

preset:
  meta_iterations: 15
  percent: 15
  steps: 50
