# @package _global_
defaults: [_benchmark]

dataset:
  name: fashion_mnist
  n_labeled: 100

from_dataset:
  meta_iterations: 6
  augmentation: {rotate: 0, zoom: 0.05, shift: 0.04, flip: true, contrast: 0, fill: zeros}

defaults_for: {dataset: fashion_mnist}
