seed: 0
meta_iterations: 1
classify_by: mean
budget: 1
backbone: backbone
fine_tune: false
folds: 2
min_confidence: 0
training:
  _target_: ssl_siamese.training.Training
  steps: 40
  epochs: null
  first_fit: 0.5
  last_fit: 2
  batch_size: 200
  given_share: 0.1
  margin: 0.3
  softmax_weight: 1
  optimizer: adam
  learning_rate: 0.003
  later_learning_rate: null
  schedule: cosine
  weight_decay: 0
  new_weights: false
  standardize: false
  unit_length: true
  mirror: false
  recalibrate: false
  precision: float32
  cuda_graph: false
pseudo_labels:
  _target_: ssl_siamese.training.PseudoLabels
  references: labeled
  max_references: null
  relabel: true
  features: hidden
  components: null
  patch_weight: 0
  class_prior: null
data_dir: data
device: cpu
jobs_per_gpu: 1
save_seconds: 0
model:
  _target_: ssl_siamese.models.LinearHead
  dimensions: 8
labeler:
  _target_: ssl_siamese.LLGC
  alpha: 0.9
  sigma: 4
  neighbors: 15
  init: zeros
  confidence: share
  balance: 0.7
selector:
  _target_: ssl_siamese.labeling.GrowingShare
  first: 95
  last: 100
augmentation:
  _target_: ssl_siamese.data.Augmentation
  rotate: 10
  zoom: 0.1
  shear: 0
  shift: 0.1
  flip: false
  contrast: 0
  cutout: 0
  fill: zeros
  noise: 1
dataset:
  n_labeled: 30
  n_train: 100
  n_test: 50
  n_validation: 0
  imbalance: 1
  _target_: ssl_siamese.data.Digits
  path: null
