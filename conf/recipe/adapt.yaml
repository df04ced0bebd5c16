# @package _global_
# As transfer, with patterns of the pool's own patches, and a metric that the loop learns on them.
# With another labeler than spread it is transfer.
defaults: [transfer, _self_]

meta_iterations: "${per:{spread: 3, else: 1}}"

training:
  method: adapt

pseudo_labels:
  max_pool: 20000  # Each round of each fold builds a graph.
  hold_shares: "${per:{spread: true, else: false}}"

from_recipe:
  growing: {first: "${per:{spread: 50, else: 95}}", last: "${per:{spread: 80, else: 100}}"}
