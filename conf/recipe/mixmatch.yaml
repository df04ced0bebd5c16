# @package _global_
# MixMatch. Its steps are cheaper than FixMatch's, so it takes more for the same compute.
defaults:
  - fixmatch
  - override /step: mixmatch

training:
  steps: "${per:{digits: 425, svhn: 5040, cifar10: 7190, else: 1690}}"
  pool_ratio: 1
