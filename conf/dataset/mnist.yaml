# @package _global_
defaults: [_benchmark]

dataset:
  name: mnist
  n_labeled: 100

preset:
  percent: 10
  sigma: 1.8
  augmentation: {rotate: 15, zoom: 0.15, shear: 0.2, contrast: 0, cutout: 0.3, fill: zeros}
