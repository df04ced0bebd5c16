# @package _global_
# Parallel jobs on this machine: each leases a GPU, or they share the cores.
defaults:
  - override /hydra/launcher: joblib

hydra:
  mode: MULTIRUN
  launcher:
    n_jobs: ${parallel_jobs:${device},${jobs_per_gpu}}
    batch_size: 1
