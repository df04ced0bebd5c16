# @package _global_
# The paper's algorithm and networks, with a budget of steps for each fit.
training:
  # The supervised-only baseline must be trained out, or further steps would pass for a gain.
  first_fit: "${per:{svhn: 10, cifar10: 8, else: 1}}"
  last_fit: 3
  learning_rate: "${per:{svhn: 1e-3, else: 3e-3}}"
  schedule: cosine

pseudo_labels:
  max_references: 5000
