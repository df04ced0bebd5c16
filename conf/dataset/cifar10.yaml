# @package _global_
defaults: [_benchmark]

dataset:
  name: cifar10
  n_labeled: 4000

preset:
  percent: 5
  sigma: 2.4
  network: ssl_siamese.models.CifarNet
  augmentation: {rotate: 0, shift: 0.12, flip: true, contrast: 0.3, cutout: 0.4}
  strong: {width: 32, grid: 1}
  class_prior: equal
