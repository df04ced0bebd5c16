# @package _global_
# A job array with one GPU a job. A job that is preempted or times out is requeued and continues.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  mode: MULTIRUN
  launcher:
    gpus_per_node: 1
    cpus_per_task: 2
    mem_gb: 8
    timeout_min: 120
    max_num_timeout: 20
    additional_parameters:
      requeue: true
