_target_: ssl_siamese.models.SmallNet
init: glorot
