# @package _global_
# It takes CIFAR-10's defaults.
defaults: [cifar10]

dataset:
  name: cifar100
  n_labeled: 2500

pseudo_labels:
  class_prior: null
