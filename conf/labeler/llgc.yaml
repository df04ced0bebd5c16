_target_: ssl_siamese.LLGC
alpha: 0.99
sigma: ${preset.sigma}
neighbors: 15
init: nearest
