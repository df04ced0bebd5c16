# @package _global_
# A job array with a task and a GPU for each of trainer.devices. A job that is preempted or times
# out is requeued and continues.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  mode: MULTIRUN
  launcher:
    nodes: ${oc.select:trainer.num_nodes,1}
    tasks_per_node: ${device_count:${oc.select:trainer.devices,1}}
    gpus_per_node: ${.tasks_per_node}
    cpus_per_task: 2
    mem_gb: ${times:8,${.tasks_per_node}}
    timeout_min: 120
    max_num_timeout: 20
    additional_parameters:
      requeue: true
