# @package _global_
# Photographs are harder: a deeper network, longer fits, and fewer guesses trusted at first.
training:
  last_fit: 3
  given_share: 0.3
  weight_decay: 0.1
  recalibrate: true

preset:
  augmentation: {rotate: 10, zoom: 0.2, contrast: 0.4}
  growing: {first: 55, last: 85}
  strong: {network: ssl_siamese.models.ResNet9, steps: 1200}
