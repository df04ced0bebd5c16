# @package _global_
# The paper's algorithm and networks, with a budget of steps for each fit.
training:
  last_fit: 3
  learning_rate: 3e-3
  schedule: cosine

pseudo_labels:
  max_references: 5000
