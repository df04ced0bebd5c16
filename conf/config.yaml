# docs/configuration.md describes every key.
defaults:
  - _self_
  - model: paper
  - labeler: knn
  - selector: top_percent
  - augmentation: none
  - recipe: standard
  - dataset: digits
  - optional tuned: ${dataset}_${recipe}  # What holds for that pair alone.
  - row: null  # Of a table in the paper.
  - launcher: null
  - tune: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
meta_iterations: ${preset.meta_iterations}
classify_by: nearest
budget: 1
backbone: null
fine_tune: false
folds: 0
min_confidence: 0

training:
  _target_: ssl_siamese.training.Training
  steps: ${preset.steps}
  epochs: null
  first_fit: 1
  last_fit: 1
  batch_size: 100
  given_share: null
  margin: 0.3
  softmax_weight: 0
  optimizer: adam
  learning_rate: 1e-3
  later_learning_rate: null
  schedule: constant
  weight_decay: 0
  new_weights: false
  standardize: false
  unit_length: true
  mirror: false
  recalibrate: false
  precision: auto
  cuda_graph: false

pseudo_labels:
  _target_: ssl_siamese.training.PseudoLabels
  references: labeled
  max_references: null
  relabel: false
  features: embedding
  components: 48
  patch_weight: 0
  class_prior: null

# Where and how a run is carried out. These may change when it continues.
data_dir: ${cache_dir:}
device: auto
jobs_per_gpu: 1
save_seconds: 30

# What the groups above read: a recipe or a data set overwrites those values that differ for it.
preset:
  network: ssl_siamese.models.SmallNet
  percent: 10
  sigma: 1.8
  meta_iterations: 25
  steps: 100
  llgc:
    alpha: 0.99
    sigma: ${preset.sigma}
    init: nearest
    confidence: score
    balance: 0
  augmentation: {rotate: 10, zoom: 0.1, shear: 0, shift: 0.1, flip: false, contrast: 0.2,
                 cutout: 0, fill: reflection, noise: 1}
  growing: {first: 95, last: 100}
  strong: {network: ssl_siamese.models.FastNet, width: 16, grid: 3, steps: 300, meta_iterations: 5,
           patch_weight: 0, balance: 0.7}
  class_prior: null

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
