# docs/configuration.md describes every key.
#
# A default that differs among data sets or recipes lists its cases where it stands. The first that
# fits is taken: ${per:{mnist|svhn: 1, cifar10+strong: 2, else: 3}}.
defaults:
  - ssl_siamese_settings  # `training` and `pseudo_labels`: ssl_siamese/training/settings.py.
  - _self_
  - model: paper
  - labeler: knn
  - selector: top_percent
  - augmentation: none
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
meta_iterations: "${per:{fashion_mnist|svhn: 6, mnist: 10, cifar10: 25, else: 12}}"
classify_by: vote
budget: 1
backbone: null
backbone_precision: auto
fine_tune: false
tiles: true
folds: 0
min_confidence: 0

training:
  steps: "${per:{digits: 30, svhn: 150, else: 100}}"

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
