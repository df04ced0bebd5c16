# @package _global_
# Figure 6: accuracy against meta-iteration on CIFAR-10.
defaults:
  - override /dataset: cifar10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      labeler: knn,llgc
      seed: 0,1,2
