# @package _global_
dataset:
  n_labeled: all
  labeled: null
  n_train: null
  n_test: null
  n_validation: 0
  imbalance: 1
  labeled_imbalance: 1
  known_classes: null
  label_noise: 0
