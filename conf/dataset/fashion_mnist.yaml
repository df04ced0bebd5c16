# @package _global_
defaults: [_benchmark]

dataset:
  name: fashion_mnist
  n_labeled: 100

defaults_for: {dataset: fashion_mnist}
