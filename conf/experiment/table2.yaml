# @package _global_
# Table 2: MNIST. Supervised-only is each run's first fit.
defaults:
  - override /dataset: mnist

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      row: knn,llgc,all_labels
      seed: 0,1,2
