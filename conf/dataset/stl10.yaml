# @package _global_
# It takes CIFAR-10's defaults. Its unlabeled split joins the pool.
defaults: [cifar10]

dataset:
  name: stl10
  n_labeled: 1000

from_dataset:
  usb: {fewer: 40, more: 100}

pseudo_labels:
  class_prior: null
