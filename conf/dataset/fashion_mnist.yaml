# @package _global_
defaults: [_benchmark]

dataset:
  name: fashion_mnist
  n_labeled: 100

preset:
  percent: 10
  sigma: 3.2
