# @package _global_
# The paper's sweep of sigma, on any data set.
defaults:
  - override /dataset: mnist
  - override /labeler: llgc

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      labeler.sigma: 0.6,1.2,1.8,2.4,3.2,4.8
      seed: 0,1,2
