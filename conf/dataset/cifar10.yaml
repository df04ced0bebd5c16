# @package _global_
defaults: [_benchmark]

dataset:
  name: cifar10
  n_labeled: 4000

defaults_for: {dataset: cifar10}
