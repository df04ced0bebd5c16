# @package _global_
# USB's pretrained benchmark: its labeled images and test sets, with our backbone.
defaults:
  - override /recipe: transfer

dataset:
  split: usb

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cifar100,stl10,eurosat
      row: usb_fewer,usb_more
      seed: 0,1,2
