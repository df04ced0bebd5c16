# @package _global_
defaults: [_benchmark]

dataset:
  name: svhn
  n_labeled: 1000

from_dataset:
  meta_iterations: 6
  steps: 150
  fast: {width: 32, grid: 2}
  augmentation:
    shear: 0.1
    contrast: 0.4
    cutout: 0.3
    invert: "${per:{strong: true, else: false}}"  # A house number may be light or dark.

defaults_for: {dataset: svhn}
