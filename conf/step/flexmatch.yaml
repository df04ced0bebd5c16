_target_: ssl_siamese.selftrain.steps.FlexMatch
threshold: 0.95
