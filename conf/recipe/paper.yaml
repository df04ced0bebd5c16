# @package _global_
# The paper to the letter. On MNIST that is 1.9 million steps: work for a GPU.
meta_iterations: 25

training:
  steps: null
  epochs: ${if_null:${training.steps},200}
