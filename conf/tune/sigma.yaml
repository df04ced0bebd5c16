# @package _global_
# Optuna searches for the sigma with the lowest validation error.
defaults:
  - override /labeler: llgc
  - override /hydra/sweeper: optuna

dataset:
  n_validation: 200

hydra:
  mode: MULTIRUN
  sweeper:
    direction: minimize
    n_trials: 12
    n_jobs: 2
    max_failure_rate: 0.5
    sampler:
      seed: 0  # The same command then asks for the same trials, and skips the finished ones.
      n_startup_trials: 4
    params:
      labeler.sigma: tag(log, interval(0.3, 30.0))
