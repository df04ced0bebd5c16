# @package _global_
# Figure 3: accuracy against meta-iteration on MNIST.
defaults:
  - override /dataset: mnist

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      labeler: knn,llgc
      seed: 0,1,2
