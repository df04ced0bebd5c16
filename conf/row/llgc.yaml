# @package _global_
defaults:
  - override /labeler: llgc
