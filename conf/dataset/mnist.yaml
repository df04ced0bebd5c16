# @package _global_
defaults: [_benchmark]

dataset:
  name: mnist
  n_labeled: 100

preset:
  percent: 10
  sigma: 1.8
  augmentation: {rotate: 12, shear: 0.2, shift: 0.07, contrast: 0, fill: zeros}
  strong: {patch_weight: 1}
