# @package _global_
# Figure 4: accuracy against meta-iteration on Fashion-MNIST.
defaults:
  - override /dataset: fashion_mnist

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      labeler: knn,llgc
      seed: 0,1,2
