_target_: ssl_siamese.models.FastNet
width: "${per:{svhn|cifar10: 32, else: 16}}"
grid: "${per:{svhn: 2, cifar10: 1, else: 3}}"
dimensions: 32
