# @package _global_
# SoftMatch, with the network, views and compute of `fixmatch`.
defaults:
  - fixmatch
  - override /step: softmatch
