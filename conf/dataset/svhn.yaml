# @package _global_
defaults: [_benchmark]

dataset:
  name: svhn
  n_labeled: 1000

preset:
  percent: 5
  sigma: 2.4
  augmentation: {shear: 0.1, contrast: 0.4, cutout: 0.3}
  strong: {width: 32, grid: 2, steps: 2000}
