# @package _global_
defaults: [_benchmark]

dataset:
  name: cifar10
  n_labeled: 4000

from_dataset:
  meta_iterations: 25
  paper_network: CifarNet
  fast: {width: 32, grid: 1}
  augmentation:
    rotate: 0
    shift: 0.12
    flip: true
    zoom: "${per:{strong: 0, else: 0.1}}"
    contrast: "${per:{strong: 0, else: 0.3}}"
    cutout: "${per:{strong: 0.3, else: 0.4}}"
    operations: "${per:{strong: 2, else: 0}}"

defaults_for: {dataset: cifar10}
