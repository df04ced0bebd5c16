# @package _global_
# The same loop, from scratch, with whatever lowers the error.
defaults:
  - override /model: fast
  - override /labeler: llgc
  - override /selector: growing
  - override /augmentation: auto

meta_iterations: ${preset.strong.meta_iterations}
classify_by: mean

training:
  steps: ${preset.strong.steps}
  last_fit: 4
  given_share: 0.2
  softmax_weight: 1
  optimizer: muon
  learning_rate: 1e-2
  schedule: cosine
  weight_decay: 0.05
  standardize: true
  mirror: ${augmentation.flip}

pseudo_labels:
  max_references: 5000
  relabel: true
  features: hidden
  patch_weight: ${preset.strong.patch_weight}
  class_prior: ${preset.class_prior}

preset:
  llgc:
    sigma: 4
    init: zeros
    confidence: share
    balance: ${preset.strong.balance}
