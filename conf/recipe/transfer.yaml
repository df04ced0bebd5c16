# @package _global_
# A pretrained backbone's frozen features, the pool's patterns, and a metric from the given labels.
# It takes no steps. The keys of training serve a network, loss or optimizer of the user's own.
defaults:
  - override /model: linear
  - override /labeler: spread
  - override /selector: growing
  - override /augmentation: auto

backbone: facebook/dinov2-small
meta_iterations: 1
folds: 5
classify_by: mean

training:
  method: transfer
  steps: 100
  first_fit: 0.5
  last_fit: 2
  given_share: 0.1
  softmax_weight: 1
  learning_rate: 3e-3
  schedule: cosine
  precision: float32

pseudo_labels:
  max_pool: 100000
  relabel: true
  hold_shares: false  # No pseudo-label changes the features that the labeler sees.
  features: hidden
  components: null
  class_prior: "${if_even:${dataset.imbalance},${dataset.known_classes},${per:{fashion_mnist|cifar10: equal, else: null}}}"

defaults_for: {recipe: transfer}
