# @package _global_
dataset:
  n_labeled: all
