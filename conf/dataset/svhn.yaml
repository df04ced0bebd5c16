# @package _global_
defaults: [_benchmark]

dataset:
  name: svhn
  n_labeled: 1000

defaults_for: {dataset: svhn}
