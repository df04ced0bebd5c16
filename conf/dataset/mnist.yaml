# @package _global_
defaults: [_benchmark]

dataset:
  name: mnist
  n_labeled: 100

defaults_for: {dataset: mnist}
