# @package _global_
# FixMatch, with the network of `strong` and about its compute. As published, for days on a GPU:
# model=wrn training.steps=1048576
defaults:
  - override /model: "${per:{cifar10|svhn: resnet9, else: fast}}"
  - override /augmentation: auto

meta_iterations: 0

training:
  method: fixmatch
  steps: "${per:{digits: 150, svhn: 1790, cifar10: 2550, else: 600}}"
  batch_size: 64
  pool_ratio: 7
  average: 0.999
  optimizer: sgd
  learning_rate: 0.03
  schedule: fixmatch
  weight_decay: 5e-4
  standardize: true

from_recipe: {shift: 0.125}

defaults_for: {recipe: fixmatch}
