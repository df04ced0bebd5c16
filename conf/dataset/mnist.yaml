# @package _global_
defaults: [_benchmark]

dataset:
  name: mnist
  n_labeled: 100

preset:
  percent: 10
  sigma: 1.8
