# @package _global_
# The paper's loop and networks, with a safer selection and a budget of steps for each fit.
training:
  # The supervised-only baseline must be trained out, or further steps would pass for a gain.
  first_fit: "${per:{svhn: 4, cifar10: 8, else: 1}}"
  last_fit: "${per:{mnist: 6, else: 3}}"
  all_labels_fit: "${per:{svhn: 20, else: 28}}"
  learning_rate: "${per:{svhn: 1e-3, else: 3e-3}}"
  later_learning_rate: "${per:{svhn: 2e-3, else: null}}"
  schedule: cosine
  standardize: "${per:{svhn: true, else: false}}"

pseudo_labels:
  max_references: 5000
  confidence: "${per:{threshold: labeler, else: margin}}"
  patch_weight: "${per:{fashion_mnist: 2, else: 1}}"
  patch_power: "${per:{fashion_mnist: 0.25, else: 0.5}}"
