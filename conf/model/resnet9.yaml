_target_: ssl_siamese.models.ResNet9
width: 32
grid: 1
dimensions: 32
whiten: "${per:{cifar10+strong|fixmatch: true, else: false}}"
