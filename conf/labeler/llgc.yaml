_target_: ssl_siamese.LLGC
alpha: 0.99
sigma: ${preset.llgc.sigma}
neighbors: 15
init: ${preset.llgc.init}
confidence: ${preset.llgc.confidence}
