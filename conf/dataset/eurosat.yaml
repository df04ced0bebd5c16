# @package _global_
# It takes CIFAR-10's defaults. The test set is the last fifth of each class.
defaults: [cifar10]

dataset:
  name: eurosat
  n_labeled: 40

from_dataset:
  usb: {fewer: 20, more: 40}

pseudo_labels:
  class_prior: null
