# @package _global_
# Pseudo-Label. Its steps are cheaper than FixMatch's, so it takes more for the same compute.
defaults:
  - fixmatch
  - override /unlabeled_loss: pseudo_label

training:
  steps: "${per:{digits: 775, svhn: 9250, cifar10: 13200, else: 3100}}"
  pool_ratio: 1
  pool_operations: null
  teacher: none
