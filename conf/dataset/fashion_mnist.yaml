# @package _global_
defaults: [_benchmark]

dataset:
  name: fashion_mnist
  n_labeled: 100

preset:
  percent: 10
  sigma: 3.2
  augmentation: {rotate: 0, zoom: 0.05, shift: 0.04, flip: true, contrast: 0, fill: zeros}
  strong: {patch_weight: 1}
  class_prior: equal
