_target_: ssl_siamese.labeling.TopPercent
percent: "${per:{svhn|cifar10: 5, digits: 20, else: 10}}"
quota: none
