# @package _global_
# As transfer, but the backbone itself is trained: work for a GPU.
defaults:
  - override /model: linear  # For fine_tune=false.
  - override /labeler: llgc
  - override /selector: growing
  - override /augmentation: auto

backbone: facebook/dinov2-small
fine_tune: true
meta_iterations: 2

training:
  steps: 100
  first_fit: 0.05  # The given labels alone would soon wear down what the backbone knows.
  batch_size: 40
  given_share: 0.2
  learning_rate: 1e-5
  schedule: cosine

pseudo_labels:
  max_references: 5000
  relabel: true
  features: hidden
  components: null
  class_prior: "${if_even:${dataset.imbalance},${dataset.known_classes},${per:{fashion_mnist|cifar10: equal, else: null}}}"

defaults_for: {recipe: fine_tune}
