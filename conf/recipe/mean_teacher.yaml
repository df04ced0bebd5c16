# @package _global_
# Mean Teacher. Its steps are cheaper than FixMatch's, so it takes more for the same compute.
defaults:
  - fixmatch
  - override /unlabeled_loss: mean_teacher

training:
  steps: "${per:{digits: 665, svhn: 7930, cifar10: 11300, else: 2660}}"
  pool_ratio: 1
  pool_operations: null
  teacher: average
