# @package _global_
# The paper's text, with the selection of its authors' code. On MNIST that is 1.9 million steps:
# work for a GPU.
meta_iterations: 25
classify_by: nearest

training:
  steps: null
  epochs: ${if_null:${training.steps},200}

pseudo_labels:
  hold_shares: false

from_recipe: {llgc_init: nearest, quota: equal}

defaults_for: {recipe: paper}
