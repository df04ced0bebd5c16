# @package _global_
defaults: [_common]

dataset:
  _target_: ssl_siamese.data.Digits
  path: null
  n_labeled: 50

preset:
  meta_iterations: 15
  percent: 15
  steps: 50
  augmentation: {contrast: 0, fill: zeros}
  strong: {steps: 100}
