# @package _global_
# CoMatch. Its steps cost more than FixMatch's, so it takes fewer for the same compute.
defaults:
  - fixmatch
  - override /step: comatch

training:
  steps: "${per:{digits: 70, svhn: 1050, cifar10: 1520, else: 325}}"
