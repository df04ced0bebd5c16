_target_: ssl_siamese.selftrain.steps.SoftMatch
momentum: 0.999
narrowing: 2
