# @package _global_
dataset:
  n_labeled: ${from_dataset.usb.fewer}
