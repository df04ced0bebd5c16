_target_: ssl_siamese.models.TimmNet
name: resnet18
dimensions: 64
