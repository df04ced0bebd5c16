# @package _global_
# Figure 5: accuracy against meta-iteration on SVHN.
defaults:
  - override /dataset: svhn

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      labeler: knn,llgc
      seed: 0,1,2
