# @package _global_
# It takes CIFAR-10's defaults.
defaults: [cifar10]

dataset:
  name: cifar100
  n_labeled: 2500

from_dataset:
  usb: {fewer: 200, more: 400}

pseudo_labels:
  class_prior: null
