# @package _global_
defaults: [_common]

dataset:
  _target_: ssl_siamese.data.Digits
  path: null
  n_labeled: 50

preset:
  network: ssl_siamese.models.FastNet  # The paper's would leave 4 dimensions of 8×8 pixels.
  meta_iterations: 12
  percent: 20
  steps: 30
  llgc: {alpha: 0.9}  # At 0.99, one label's reach is the whole of so small a pool.
  augmentation: {contrast: 0, fill: zeros}
  strong: {steps: 100}
