# @package _global_
# Table 4: SVHN. Supervised-only is each run's first fit.
defaults:
  - override /dataset: svhn

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      row: knn,llgc,all_labels
      seed: 0,1,2
