# @package _global_
defaults: [_benchmark]

dataset:
  name: cifar10
  n_labeled: 4000

preset:
  percent: 5
  sigma: 2.4
  network: ssl_siamese.models.CifarNet
