# @package _global_
defaults: [_benchmark]

dataset:
  name: svhn
  n_labeled: 1000

preset:
  percent: 5
  sigma: 2.4
