# @package _global_
# FreeMatch, with the network, views and compute of `fixmatch`.
defaults:
  - fixmatch
  - override /unlabeled_loss: freematch
