# @package _global_
defaults: [_benchmark]

dataset:
  name: fashion_mnist
  n_labeled: 100

preset:
  percent: 10
  sigma: 3.2
  augmentation: {rotate: 5, shift: 0.07, flip: true, cutout: 0.3, fill: zeros}
  strong: {class_prior: equal}
