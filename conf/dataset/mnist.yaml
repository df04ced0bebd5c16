# @package _global_
defaults: [_benchmark]

dataset:
  name: mnist
  n_labeled: 100

from_dataset:
  meta_iterations: 10
  augmentation: {rotate: 12, shear: 0.2, shift: 0.07, contrast: 0, fill: zeros}

defaults_for: {dataset: mnist}
