# @package _global_
# Figure 7: MNIST in a two-dimensional embedding, before and after training.
defaults:
  - override /dataset: mnist
  - override /model: small_2d

training:
  unit_length: false  # At unit length, two dimensions are a circle.
