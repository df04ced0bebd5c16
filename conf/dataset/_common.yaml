# @package _global_
dataset:
  n_labeled: all
  n_train: null
  n_test: null
  n_validation: 0
  imbalance: 1
