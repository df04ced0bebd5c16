_target_: ssl_siamese.models.CifarNet
