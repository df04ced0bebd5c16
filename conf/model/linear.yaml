_target_: ssl_siamese.models.LinearHead
dimensions: 64
