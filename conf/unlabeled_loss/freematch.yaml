_target_: ssl_siamese.methods.unlabeled_losses.FreeMatch
momentum: 0.999
fairness: 0.001
