_target_: ssl_siamese.LLGC
alpha: ${preset.llgc.alpha}
sigma: ${preset.llgc.sigma}
neighbors: 15
init: ${preset.llgc.init}
confidence: ${preset.llgc.confidence}
balance: ${preset.llgc.balance}
