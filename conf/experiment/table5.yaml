# @package _global_
# Table 5: CIFAR-10. Supervised-only is each run's first fit.
defaults:
  - override /dataset: cifar10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      row: knn,llgc,all_labels
      seed: 0,1,2
