# @package _global_
defaults:
  - _common
  - override /recipe: transfer

dataset:
  _target_: ssl_siamese.data.Folder
  path: ???
  labels: null
  size: 32
  layout: auto
  pool: null
  bands: null

defaults_for: {dataset: folder}
