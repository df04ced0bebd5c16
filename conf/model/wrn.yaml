_target_: ssl_siamese.models.WideResNet
dimensions: 64
