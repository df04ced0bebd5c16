# @package _global_
# FlexMatch, with the network, views and compute of `fixmatch`.
defaults:
  - fixmatch
  - override /step: flexmatch
