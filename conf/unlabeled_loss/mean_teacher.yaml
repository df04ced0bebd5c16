_target_: ssl_siamese.methods.unlabeled_losses.MeanTeacher
weight: 50
warm_up: 0.4
