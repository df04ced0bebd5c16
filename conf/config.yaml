# docs/reference/settings.md describes every key.
#
# A data set's or a recipe's file holds its own values. One that depends on both lists its cases,
# and the first that fits is taken: ${per:{mnist|svhn: 1, cifar10+strong: 2, else: 3}}.
defaults:
  - ssl_siamese_settings  # `training` and `pseudo_labels`: ssl_siamese/settings.py.
  - _self_
  - model: paper
  - labeler: knn
  - selector: top_percent
  - augmentation: none
  - unlabeled_loss: null
  - step: null
  - recipe: standard
  - dataset: digits
  - row: null  # Of a table in the paper.
  - logger: null
  - launcher: null
  - tune: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
meta_iterations: ${from_dataset.meta_iterations}
classify_by: vote
budget: 1
backbone: null
backbone_precision: auto
fine_tune: false
view: whole
tiles: true
picture_scale: set
folds: 0
min_confidence: 0

training:
  steps: ${from_dataset.steps}

# Lightning's and PyTorch's own parts.
loss: {}
optimizer: {}
callbacks: {}
trainer: {}

# Where and how a run is carried out. These may change when it continues.
data_dir: ${cache_dir:}
device: auto
jobs_per_gpu: 1
save_seconds: 30

# The names that `per` goes by. Each option sets its own, so one that extends it inherits them.
defaults_for: {}

# What a data set or a recipe offers to the options of other groups. These are for your own images.
from_dataset:
  meta_iterations: 12
  steps: 100
  paper_network: SmallNet
  fast: {width: 16, grid: 3}
  usb: {fewer: 40, more: 250}
  augmentation: {rotate: 10, zoom: 0.1, shear: 0, shift: 0.1, flip: false, contrast: 0.2,
    cutout: 0, fill: reflection, operations: 0, invert: false}
from_recipe:
  llgc_init: zeros
  quota: by_class
  growing: {first: 95, last: 100}
  shift: ${from_dataset.augmentation.shift}

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
  # Hydra would write its files before a run can refuse a folder that is not its own.
  output_subdir: null
  job:
    name: ssl-siamese
    chdir: false
