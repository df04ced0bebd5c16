_target_: ssl_siamese.labeling.Threshold
confidence: 0.9
